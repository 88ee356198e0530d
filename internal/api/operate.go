package api

import (
	"encoding/json"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// causes are the classes of failure that can make work be given up.
var causes = []string{
	string(policy.BadOutput), string(policy.Refused), string(policy.TooLarge),
	string(policy.Unavailable), string(policy.Misconfigured), string(policy.Integrity),
}

func (s *server) wake(r *request) (any, error) {
	if r.decodeNothing(); r.err != nil {
		return nil, r.err
	}
	if !r.caller.Scope.IsFleet() || r.scope.Tenant != "" {
		woken, err := s.Worker.WakeWithin(r.Context(), r.scope.Tenant, r.scope.Bank)
		return view.Woken{Woken: woken}, err
	}
	woken, err := s.Worker.Wake(r.Context(), r.scope.Bank)
	return view.Woken{Woken: woken}, err
}

func (s *server) replay(r *request) (any, error) {
	var body struct {
		view.Replay
		Since json.RawMessage `json:"since"`
		Until json.RawMessage `json:"until"`
	}
	r.decode(&body, "kind, cause, event_id, since, until and dry_run")
	replay := persistence.Replay{
		Tenant: r.scope.Tenant,
		Bank:   r.scope.Bank,
		Kind:   policy.Kind(r.checkChoice("kind", body.Kind, view.FailureKinds())),
		Cause:  policy.Class(r.checkChoice("cause", body.Cause, causes)),
		Event:  body.EventID,
		Since:  r.bodyTime("since", body.Since),
		Until:  r.bodyTime("until", body.Until),
		DryRun: body.DryRun,
	}
	if r.checkText("event_id", replay.Event); replay.Event != "" && replay.Bank == "" {
		r.fail("event_id needs a bank, since ids are unique only within one")
	}
	if r.checkPeriod(replay.Since, replay.Until); r.err != nil {
		return nil, r.err
	}
	counts, err := s.Worker.Replay(r.Context(), replay)
	answer := view.Replayed{ByKind: map[string]int{}, DryRun: body.DryRun}
	for kind, n := range counts {
		answer.ByKind[string(kind)] = n
		answer.Total += n
	}
	return answer, err
}

func (s *server) setPaused(paused bool) func(*request) (any, error) {
	return func(r *request) (any, error) {
		if r.decodeNothing(); r.err != nil {
			return nil, r.err
		}
		return view.Paused{Paused: paused}, s.Worker.SetPaused(r.Context(), paused)
	}
}

func (s *server) consolidate(r *request) (any, error) {
	if r.decodeNothing(); r.err != nil {
		return nil, r.err
	}
	return view.Requested{Requested: true}, s.Worker.Consolidate(r.Context(), r.bank)
}

func (s *server) flush(r *request) (any, error) {
	if r.decodeNothing(); r.err != nil {
		return nil, r.err
	}
	return view.Requested{Requested: true}, s.Worker.Flush(r.Context(), r.bank)
}

func (s *server) forgetTenant(r *request) (any, error) {
	if r.decodeNothing(); r.err != nil {
		return nil, r.err
	}
	gone, err := s.Worker.ForgetTenant(r.Context(), r.tenant)
	return view.Forgotten{Events: gone.Events, Facts: gone.Facts, Observations: gone.Observations}, err
}

func (s *server) forget(r *request) (any, error) {
	if r.decodeNothing(); r.err != nil {
		return nil, r.err
	}
	var gone persistence.Forgotten
	var err error
	if r.id == "" {
		gone, err = s.Worker.ForgetBank(r.Context(), r.bank)
	} else {
		gone, err = s.Worker.ForgetDocument(r.Context(), r.bank, r.id)
	}
	return view.Forgotten{Events: gone.Events, Facts: gone.Facts, Observations: gone.Observations}, err
}
