package consumer

import (
	"context"
	"time"
)

// reindexInterval is how often a worker looks for rows that an older one stored.
const reindexInterval = 2 * time.Second

// reindex makes those rows searchable. It rests as long as each step took, which
// leaves Postgres to the live work for half of the time.
func (w *Worker) reindex(ctx context.Context) {
	for rest := time.Duration(0); sleep(ctx, rest, nil); {
		rest = reindexInterval
		if !w.gate.open() {
			continue
		}
		began := time.Now()
		step, cancel := context.WithTimeout(ctx, time.Minute)
		found, requests, err := w.writer.Reindex(step)
		cancel()
		w.request(ctx, requests)
		if err != nil && ctx.Err() == nil {
			w.log.Warn().Err(err).Msg("can't index what an older worker stored; retrying")
		} else if found {
			rest = time.Since(began)
			w.committed.send()
		}
	}
}
