package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/persistence"
)

// A refusal is an error with the HTTP status, code and message that the caller gets.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

var errNoRoute = refuse(http.StatusNotFound, "no_such_route",
	`no such route: see /openapi.yaml, and percent-encode banks and ids ("/" as %%2F, ".." as %%2E%%2E)`)

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "invalid_request", format, args...)
}

func (e *refusal) Error() string { return e.Message }

func (e *refusal) write(w http.ResponseWriter) {
	if e.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	if e.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="retaind"`)
	}
	writeJSON(w, e.status, map[string]*refusal{"error": e})
}

func writeJSON(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // This fails only if the caller has gone.
}

func (s *server) serve(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		timeout := changeTimeout
		if strings.HasPrefix(route.pattern, http.MethodGet) || strings.HasSuffix(route.pattern, "/recall") || strings.HasSuffix(route.pattern, "/context") {
			timeout = readTimeout
		}
		if route.transfers() {
			timeout = transferTimeout
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()

		var answer any
		req, err := newRequest(r.WithContext(ctx), route)
		if err == nil && route.needsPostgres() {
			err = s.recovered(ctx)
		}
		if err == nil {
			if route.transfers() {
				allowTransfer(w, req)
			}
			answer, err = route.handle(req)
		}
		switch write, streams := answer.(download); {
		case err != nil:
			s.explain(r.Context(), route, err).write(w)
		case streams:
			s.send(w, r, route, write)
		case answer == nil:
			w.WriteHeader(route.status)
		default:
			writeJSON(w, route.status, answer)
		}
	}
}

// explain turns any error into an answer. The error itself, which may describe
// the servers behind the API, goes only to the log.
func (s *server) explain(ctx context.Context, route route, err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if denied, ok := errors.AsType[auth.Denied](err); ok {
		return forbidden(denied)
	}
	if errors.Is(err, auth.ErrUnknown) {
		return errUnauthorized
	}
	if errors.Is(err, persistence.ErrNotKept) {
		s.Log.Warn().Err(err).Str("route", route.pattern).Msg("request failed")
		return refuse(http.StatusServiceUnavailable, "unavailable", "%v: check NATS, then send it again", persistence.ErrNotKept)
	}
	if ctx.Err() != nil {
		return refuse(http.StatusServiceUnavailable, "unavailable", "the request was cut short: send it again")
	}
	s.Log.Warn().Err(err).Str("route", route.pattern).Msg("request failed")
	if r := s.outage(ctx); r != nil && r != errIntakeStuck { // which fails no request
		return r
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return refuse(http.StatusGatewayTimeout, "timeout", "the request took too long: send it again, or narrow it")
	}
	return refuse(http.StatusInternalServerError, "internal", "the request failed: the worker's log says why")
}
