package consumer

import (
	"context"
	"time"
)

const (
	// vectorIndexInterval is the least time between two looks at whether a bank needs an index.
	vectorIndexInterval = 200 * time.Millisecond
	// vectorIndexRetry is long, since a build that fails may have run for minutes.
	vectorIndexRetry = 10 * time.Minute
)

// indexVectors indexes the vectors of large banks. It learns of them from a sample of the
// searches, so it reads no list of banks, and the bank that is searched most comes first.
func (w *Worker) indexVectors(ctx context.Context) {
	for rest := time.Duration(0); sleep(ctx, rest, nil); {
		select {
		case <-ctx.Done():
		case bank := <-w.searched:
			began := time.Now()
			built, err := w.store.IndexVectors(ctx, bank)
			if rest = vectorIndexInterval; err != nil && ctx.Err() == nil {
				w.log.Warn().Err(err).Str("bank", bank).Msg("can't index a bank's vectors; its searches scan them until a later try")
				rest = vectorIndexRetry
			} else if err == nil && built > 0 {
				w.log.Info().Str("bank", bank).Dur("took", time.Since(began)).Msg("indexed a large bank's vectors")
			}
		}
	}
}
