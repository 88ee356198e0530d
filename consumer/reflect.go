package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

const (
	// reflectTokens is the size of the context that a question is answered from.
	reflectTokens = 2000
	// reflectWait is how long a question waits while other calls in flight are in its way.
	reflectWait = 15 * time.Second
)

// A ReflectError says why the model did not answer a question. It holds none of the
// provider's words, so it may be shown to any caller.
type ReflectError struct {
	// Cause is paused, over_budget, busy or model_unavailable if no call was made, and
	// model_failed if one was. It is too_large if the question can't fit the model.
	Cause  string
	Detail string
}

func (e *ReflectError) Error() string { return e.Detail }

// Reflect answers a question in one call to the model that consolidates, from what
// [Worker.Context] finds. The call counts against the budgets, and is never retried.
// If it fails or may not be made, the error is a [*ReflectError].
func (w *Worker) Reflect(ctx context.Context, bank string, q memory.Question) (memory.Reflection, error) {
	if strings.TrimSpace(q.Text) == "" {
		return memory.Reflection{}, errors.New("the question is empty")
	}
	reflection := memory.Reflection{Items: []memory.Recalled{}}
	found, err := w.Context(ctx, bank, memory.ContextQuery{Text: q.Text, Tags: q.Tags, MaxTokens: reflectTokens})
	if err != nil || len(found.Items) == 0 {
		return reflection, err
	}
	prompt := memory.Prompt{Task: memory.Refresh, Cite: true, Question: w.readable(q.Text)}
	for i, item := range found.Items {
		prompt.Observations = append(prompt.Observations, w.asObservation(int64(i+1), item))
	}
	answer, err := w.askOnce(ctx, bank, prompt)
	reflection.Text = answer.Text
	for _, position := range answer.Sources {
		reflection.Items = append(reflection.Items, found.Items[position-1])
	}
	return reflection, err
}

// asObservation puts a memory of any type in the form that a refresh takes.
func (w *Worker) asObservation(id int64, item memory.Recalled) memory.Observation {
	o := memory.Observation{ID: id, Text: item.Text, Time: item.Time, StatedAt: item.Time}
	if len(item.Sources) > 0 {
		o.StatedAt = item.Sources[0].Time
	}
	if item.Speaker != "" && (item.Type == memory.TypeEvent || !strings.Contains(o.Text, item.Speaker)) {
		o.Text = item.Speaker + ": " + o.Text
	}
	if item.Outdated {
		o.Text = "(outdated) " + o.Text
	}
	o.Text = w.readable(o.Text)
	return o
}

// askOnce makes a call for which someone is waiting. It leaves out the last of the
// observations if the model's context can't hold them all.
func (w *Worker) askOnce(ctx context.Context, bank string, prompt memory.Prompt) (answer memory.Answer, _ error) {
	p, _ := w.gate.choose(w.consolidators...)
	most, fits := w.sizeFor(p, prompt)
	for ; !fits; most, fits = w.sizeFor(p, prompt) {
		if prompt.Observations = prompt.Observations[:len(prompt.Observations)-1]; len(prompt.Observations) == 0 {
			return answer, &ReflectError{"too_large", "the question and one memory are larger than the model's context: ask a shorter one"}
		}
	}
	patience, cancel := context.WithTimeout(ctx, reflectWait)
	defer cancel()
	for retry := (&retry{10 * time.Millisecond, 100 * time.Millisecond}); ; {
		var result policy.Failure
		spent, err := p.account.Load().Spend(ctx, bank, policy.Kind(memory.Reflect), most, w.config.ModelTimeout, func() (memory.Usage, policy.Failure) {
			answer, result = w.callModel(ctx, p, prompt)
			return answer.Usage, result
		})
		w.request(ctx, spent.Requests)
		switch {
		case result.Class == policy.OK:
			if err != nil { // The answer is paid for, and its reservation will be charged in full.
				w.log.Warn().Err(err).Msg("can't count the answer to a question in Postgres")
			}
			return answer, nil
		case ctx.Err() != nil:
			return answer, ctx.Err()
		case result.Class != "":
			p.want()
			w.log.Warn().Err(&result).Msg("the model failed to answer a question")
			return answer, &ReflectError{"model_failed", fmt.Sprintf("the call to the model failed (%s); the worker's log says more", result.Class)}
		case err != nil:
			return answer, err
		case spent.Admission == policy.Held:
			p.want()
		}
		if refusal := whyRefused(spent); refusal.Cause != "busy" || !retry.wait(patience) {
			return answer, refusal
		}
	}
}

// want has the provider probed while it is down. With no work pending, nothing else would,
// and its breaker would stay open for good.
func (p *provider) want() {
	p.wanted.Store(true)
	p.recheck.send()
}

func whyRefused(s persistence.Spent) *ReflectError {
	switch state := s.Fleet.State(); {
	case s.Admission == policy.Paused:
		return &ReflectError{policy.Paused, "model calls are paused for this bank or its tenant: clear the setting paused"}
	case state == policy.Paused:
		return &ReflectError{policy.Paused, "model calls are paused for the whole fleet: resume them"}
	case s.Admission == policy.BankSpent:
		return &ReflectError{policy.OverBudget, "what is left of the bank's or its tenant's daily budget can't pay for an answer: raise daily_tokens, or ask after midnight UTC"}
	case s.Admission == policy.FleetSpent, state == policy.OverBudget:
		return &ReflectError{policy.OverBudget, "what is left of the fleet's daily budget can't pay for an answer: raise daily_tokens, or ask after midnight UTC"}
	case s.Admission == policy.Held:
		return &ReflectError{"model_unavailable", fmt.Sprintf("the model is not being called for now (%s): ask again later, or use context, which needs no model", s.Fleet.Cause)}
	default:
		return &ReflectError{"busy", "other calls in flight have taken all the room that max_in_flight or a budget allows: ask again soon"}
	}
}
