package consumer

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// lookTimeout bounds a look at the fleet, so that a silent connection is replaced.
const lookTimeout = 10 * time.Second

// announceEvery is how often a worker says that it uses a provider. One that goes
// unannounced for three times that long is taken to be out of use.
const announceEvery = 2 * time.Second

// watch keeps the gate's view of a provider up to date, and sends the probes that are due.
func (w *Worker) watch(ctx context.Context, p *provider) {
	var probes sync.WaitGroup
	defer probes.Wait()
	var announced time.Time
	for was := string(policy.OK); ; {
		look, cancel := context.WithTimeout(ctx, lookTimeout)
		rotated := w.identify(p)
		account := p.account.Load()
		// This is a write, so it also finds a server that has turned read-only.
		var unwritable error
		if rotated || time.Since(announced) > announceEvery {
			if unwritable = account.Announce(look, w.kindsOf(account), 3*announceEvery); unwritable == nil {
				announced = time.Now()
			}
		}
		f, err := account.Fleet(look)
		err = cmp.Or(err, unwritable)
		w.gate.look(p, f, err == nil)
		if err != nil {
			w.journal.current.Store(false)
		}
		var probe *persistence.Probe
		switch {
		case err != nil:
		case f.Breaker != policy.Closed && p.wanted.Load():
			probe, err = account.StartWantedProbe(look, f, p.probeSize, w.config.ModelTimeout)
		default:
			if f.Breaker == policy.Closed && f.FailingSince.IsZero() {
				p.wanted.Store(false)
			}
			probe, err = account.StartProbe(look, f, p.probeSize, w.config.ModelTimeout)
		}
		cancel()
		if probe != nil {
			// One that hangs must not delay the next.
			probes.Go(func() { w.probe(ctx, p, account, probe) })
		}
		if ctx.Err() != nil {
			return
		}
		was = w.logState(account.Name, was, f, err)
		sleep(ctx, w.nextLook(f), p.recheck)
	}
}

// nextLook is short while work is held, so that it resumes soon after it may.
func (w *Worker) nextLook(f policy.Fleet) time.Duration {
	wait := min(time.Second, w.policy.ProbeInterval/4)
	if !f.Ready() {
		wait /= 4
	}
	for _, at := range []time.Time{f.NextProbe, f.ThrottledUntil} {
		if at.After(f.Now) {
			wait = min(wait, at.Sub(f.Now))
		}
	}
	return wait
}

// logState logs a provider's state if it is not what it was, and returns it.
func (w *Worker) logState(provider, was string, f policy.Fleet, err error) string {
	state := f.State()
	if err != nil {
		state = "unreachable"
	}
	switch {
	case state == was:
	case err != nil:
		w.log.Error().Err(err).Msgf("Postgres at %s is unreachable or takes no writes; taking no work, and retrying", w.store.Address())
	case state == string(policy.OK):
		w.log.Info().Str("provider", provider).Str("state", state).Msg("work resumes")
	case state == string(f.Cause):
		w.log.Warn().Str("provider", provider).Str("state", state).Str("error", f.LastError).
			Msg("this provider's work is held, and nothing is lost; a fallback, or a worker with another provider, can take it")
	default:
		w.log.Warn().Str("provider", provider).Str("state", state).Msg("the model's work is held, and nothing is lost")
	}
	return state
}

func (w *Worker) probe(ctx context.Context, p *provider, account *account, probe *persistence.Probe) {
	call := &persistence.Call{Prompt: memory.Prompt{Task: memory.Probe}}
	w.call(ctx, p, call)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), intakeTimeout)
	defer cancel()
	requests, err := account.FinishProbe(ctx, probe, call.Answer.Usage, call.Failure)
	p.recheck.send()
	w.request(ctx, requests)
	w.log.Err(err).Str("provider", account.Name).Str("result", string(call.Failure.Class)).Int("woken", len(requests)).Msg("probe")
}

// recheck has the fleet read again now.
func (w *Worker) recheck() {
	for _, p := range w.providers {
		p.recheck.send()
	}
}
