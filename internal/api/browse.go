package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

var (
	bankStates        = []string{"failed", "waiting", "running", "queued", "batching", "idle", "gave_up", "rejected"}
	operationStates   = []string{"queued", "running", "waiting", "batching", "failed"}
	eventStates       = []string{"pending", "ingested", "gave_up", "duplicate", "rejected"}
	factStates        = []string{"unconsolidated", "consolidated", "set_aside"}
	usageGroups       = []string{"bank", "tenant", "model", "bank,model", "tenant,model"}
	observationStates = []string{"current", "superseded", "all"}
)

// list serves the pages of a list whose items can be in the given states.
func list[T any](read func(context.Context, view.Filter) (view.List[T], error), states ...string) func(*request) (any, error) {
	return func(r *request) (any, error) {
		after, err := view.ParseCursor(r.query.Get("cursor"))
		if err != nil {
			r.fail("%v", err)
		}
		by := r.choice("by", usageGroups...)
		f := view.Filter{
			Tenant:      r.scope.Tenant,
			Bank:        r.scope.Bank,
			State:       r.choice("state", states...),
			Kind:        r.choice("kind", append([]string{"probe", "reflect"}, view.FailureKinds()...)...),
			Cause:       r.query.Get("cause"),
			Document:    r.query.Get("document_id"),
			Observation: int64(r.number("observation")),
			IDs:         r.ids("ids"),
			Since:       r.time("since"),
			Until:       r.time("until"),
			EachBank:    strings.HasPrefix(by, "bank"),
			EachTenant:  strings.HasPrefix(by, "tenant"),
			EachModel:   strings.HasSuffix(by, "model"),
			Limit:       r.number("limit"),
			After:       after,
		}
		if f.EachModel && f.Kind != "" {
			r.fail("usage by model is not kept by kind: leave out one of them")
		}
		if r.checkPeriod(f.Since, f.Until); r.err != nil {
			return nil, r.err
		}
		return read(r.Context(), f)
	}
}

func (s *server) status(r *request) (any, error) {
	if !s.JetStream.Conn().IsConnected() {
		return nil, errNoNATS // a request would wait for the connection to return
	}
	// Ask NATS before Postgres. In the other order, a message that is stored between the
	// two reads would be counted by neither, and all work would look done.
	backlog, storedThrough, err := s.Worker.Backlog(r.Context())
	if err != nil {
		return nil, fmt.Errorf("read the backlog: %w", err)
	}
	status, err := s.read.StatusOf(r.Context(), r.scope)
	if status.StoredThrough = storedThrough; r.caller.Scope.IsFleet() {
		status.Backlog = backlog
	}
	status.Namespace, status.Stalled = string(s.Namespace), view.Stall(s.Worker.Stalled(r.Context()))
	return status, err
}

func (s *server) activity(r *request) (any, error) {
	const day = 24 * 60
	minutes := cmp.Or(r.number("minutes"), 60)
	if minutes > day {
		r.fail("minutes must be at most %d", day)
	}
	if r.err != nil {
		return nil, r.err
	}
	items, err := s.read.Activity(r.Context(), minutes, 1)
	return view.List[view.Activity]{Items: items}, err
}

var errNoEvent = refuse(http.StatusNotFound, "not_found", "the bank has no event with this id; one that was just sent may not be stored yet")

func (s *server) event(r *request) (any, error) {
	event, err := s.read.GetEvent(r.Context(), r.bank, r.id)
	if errors.Is(err, persistence.ErrNotFound) {
		return nil, errNoEvent
	}
	return event, err
}
