package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// lookTimeout bounds a look at the fleet, so that a silent connection is replaced.
const lookTimeout = 10 * time.Second

// watch keeps the gate up to date, and sends the probes that are due.
func (w *Worker) watch(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	for was := string(policy.OK); ; {
		look, cancel := context.WithTimeout(ctx, lookTimeout)
		f, err := w.store.Fleet(look)
		w.gate.look(f, err == nil)
		var probe *persistence.Probe
		if err == nil {
			probe, err = w.writer.StartProbe(look, f, w.probeSize, w.config.ModelTimeout)
		}
		cancel()
		if probe != nil {
			// One that hangs must not delay the next.
			probes.Go(func() { w.probe(ctx, probe) })
		}
		if ctx.Err() != nil {
			return
		}
		was = w.logState(was, f, err)
		sleep(ctx, w.nextLook(f), w.gate.recheck)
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

// logState logs the fleet's state if it is not what it was, and returns it.
func (w *Worker) logState(was string, f policy.Fleet, err error) string {
	state := f.State()
	if err != nil {
		state = "unreachable"
	}
	switch {
	case state == was:
	case err != nil:
		w.log.Error().Err(err).Msgf("Postgres at %s is unreachable; taking no work, and retrying", w.store.Address())
	case state == string(policy.OK):
		w.log.Info().Str("state", state).Msg("work resumes")
	case state == string(f.Cause):
		w.log.Warn().Str("state", state).Str("error", f.LastError).Msg("the model's work is held, and nothing is lost")
	default:
		w.log.Warn().Str("state", state).Msg("the model's work is held, and nothing is lost")
	}
	return state
}

func (w *Worker) probe(ctx context.Context, probe *persistence.Probe) {
	answer, result := w.callModel(ctx, memory.Prompt{Task: memory.Probe})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), intakeTimeout)
	defer cancel()
	requests, err := w.writer.FinishProbe(ctx, probe, answer.Usage, result)
	w.gate.recheck.send()
	w.request(ctx, requests)
	w.log.Err(err).Str("result", string(result.Class)).Int("woken", len(requests)).Msg("probe")
}
