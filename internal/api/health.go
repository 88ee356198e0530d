package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

var (
	healthy = map[string]string{"status": "ok"}

	errNoNATS = refuse(http.StatusServiceUnavailable, "unavailable",
		"NATS JetStream does not answer: check it and the worker's NATS_URL, then try again")
	errNoPostgres = refuse(http.StatusServiceUnavailable, "unavailable",
		"Postgres does not answer: check it and the worker's DATABASE_URL, then try again")
	errReadOnly    = stalled(view.ReadOnly)
	errIntakeStuck = stalled(view.IntakeStuck)
	errRecovering  = refuse(http.StatusServiceUnavailable, "unavailable",
		"Postgres has restarted, failed over or been restored, and the worker is bringing back what it lost: try again soon")
)

func stalled(s view.Stall) *refusal {
	return refuse(http.StatusServiceUnavailable, "unavailable", "%s. %s", s.Title(), s.Advice())
}

// recovered keeps a database that has gone back in time from showing what was deleted since.
func (s *server) recovered(ctx context.Context) error {
	wait, cancel := context.WithTimeout(ctx, recoveryWait)
	defer cancel()
	return s.Worker.Recovered(wait)
}

// ready ignores the model's health, because a worker can store and recall without it.
func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	if missing := s.outage(r.Context()); missing != nil {
		missing.write(w)
		return
	}
	writeJSON(w, http.StatusOK, healthy)
}

// outage returns a refusal that names the server that is down, or nil if none is.
func (s *server) outage(ctx context.Context) *refusal {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if !s.JetStream.Conn().IsConnected() {
		return errNoNATS
	}
	switch err := s.Store.Ping(ctx); {
	case errors.Is(err, persistence.ErrReadOnly):
		return errReadOnly
	case err != nil:
		return errNoPostgres
	}
	switch err := s.Worker.Ready(ctx); {
	case err == nil:
		return nil
	case errors.Is(err, consumer.ErrNoJetStream):
		return errNoNATS
	case errors.Is(err, consumer.ErrIntakeStuck):
		return errIntakeStuck
	case s.Worker.Recovered(ctx) != nil:
		return errRecovering
	default:
		return refuse(http.StatusServiceUnavailable, "unavailable", "the worker is not ready: its log says why")
	}
}
