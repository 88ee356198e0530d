package consumer

import (
	"cmp"
	"context"
	"time"
)

// releaseBatches requests the operations that have waited long enough to batch.
// Every worker does, whatever its own setting, so none has to stay alive for a wait to end.
func (w *Worker) releaseBatches(ctx context.Context) {
	every := min(max(cmp.Or(w.config.BatchWait/20, time.Second), 10*time.Millisecond), time.Second)
	for sleep(ctx, every, nil) && w.gate.wait(ctx) {
		step, cancel := context.WithTimeout(ctx, time.Minute)
		requests, err := w.writer.ReleaseBatches(step)
		cancel()
		w.request(ctx, requests)
		if err != nil && ctx.Err() == nil {
			w.log.Warn().Err(err).Msg("can't release the work that waits to batch; retrying")
			sleep(ctx, w.policy.GuardDelay(), nil)
		}
	}
}
