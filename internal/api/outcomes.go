package api

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/memory"
)

// A request for outcomes waits for less than readTimeout, and than most proxies allow.
// Meanwhile it looks at the stream again, after pauses that double.
const (
	longestWaitSeconds       = 25
	firstPause, longestPause = 25 * time.Millisecond, 500 * time.Millisecond
)

var errPositionExpired = refuse(http.StatusGone, "position_expired",
	"%v: ask without after for a new position, and then read again whatever you keep up to date", consumer.ErrPositionExpired)

type outcomePage struct {
	Items []memory.Outcome `json:"items"`
	Next  uint64           `json:"next"`
}

func (s *server) outcomes(r *request) (any, error) {
	q := consumer.OutcomeQuery{
		Bank: r.scope.Bank, Tenant: r.scope.Tenant, ForKey: !r.caller.Scope.IsFleet(), Limit: min(cmp.Or(r.number("limit"), 100), 1000),
	}
	if r.query.Get("after") != "" {
		q.After = new(r.position("after"))
	}
	deadline := time.Now().Add(time.Duration(min(r.number("wait"), longestWaitSeconds)) * time.Second)
	if r.err != nil {
		return nil, r.err
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		page, err := s.readOutcomes(r, q)
		if err != nil || len(page.Items) > 0 || !time.Now().Before(deadline) {
			return page, err
		}
		q.After = &page.Next
		select {
		case <-time.After(min(pause, time.Until(deadline))):
		case <-stopping(r.Context()):
			return page, nil
		case <-r.Context().Done():
			return page, nil
		}
		if _, err := s.callerOf(r.Request); err != nil { // A key may be revoked while it waits.
			return nil, err
		}
	}
}

func (s *server) readOutcomes(r *request, q consumer.OutcomeQuery) (outcomePage, error) {
	if !s.JetStream.Conn().IsConnected() {
		return outcomePage{}, errNoNATS
	}
	items, next, err := s.Worker.Outcomes(r.Context(), q)
	switch {
	case errors.Is(err, consumer.ErrPositionExpired):
		err = errPositionExpired
	case errors.Is(err, nats.ErrPermissionViolation):
		err = refuse(http.StatusServiceUnavailable, "unavailable",
			"NATS does not answer: check that the worker may publish to $JS.API.STREAM.MSG.GET.%s", s.Namespace.OutcomeStream())
	case errors.Is(err, jetstream.ErrStreamNotFound):
		err = refuse(http.StatusServiceUnavailable, "unavailable", "the stream of outcomes is missing: try again once a worker has made it")
	}
	return outcomePage{append([]memory.Outcome{}, items...), next}, err
}
