package consumer

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence"
)

// An upkeep is background work on stored rows, which is done in small steps.
type upkeep struct {
	// step reports whether it found anything to do.
	step func(context.Context) (found bool, _ []persistence.Request, _ error)
	// interval is the rest after a step that found nothing, and timeout bounds a step.
	interval, timeout time.Duration
	// warning is logged when a step fails.
	warning string
}

// prune erases what has expired, and what a rebuild has replaced.
func (w *Worker) prune(ctx context.Context) {
	w.keepUp(ctx, upkeep{w.writer.Prune, time.Second, 5 * time.Minute, "can't erase what has expired or was rebuilt; retrying"})
}

// reindex makes searchable the rows that an older worker stored.
func (w *Worker) reindex(ctx context.Context) {
	w.keepUp(ctx, upkeep{w.writer.Reindex, 2 * time.Second, time.Minute, "can't index what an older worker stored; retrying"})
}

// keepUp takes steps until ctx ends. After one that found work it rests as long as that
// took, which leaves Postgres and the bank to the live work for half of the time.
func (w *Worker) keepUp(ctx context.Context, u upkeep) {
	for rest := time.Duration(0); sleep(ctx, rest, nil); {
		rest = u.interval
		if !w.gate.open() {
			continue
		}
		began := time.Now()
		step, cancel := context.WithTimeout(ctx, u.timeout)
		found, requests, err := u.step(step)
		cancel()
		w.request(ctx, requests)
		if err != nil && ctx.Err() == nil {
			w.log.Warn().Err(err).Msg(u.warning)
		} else if found {
			rest = time.Since(began)
			w.committed.send()
		}
	}
}
