package consumer

import (
	"context"
	"time"

	"github.com/retaind/retaind/policy"
)

// sweep asks again for operations whose messages were lost: a crash can come
// between a commit and its publish, and a late ack can remove an owner. It also
// deletes what has expired.
func (w *Worker) sweep(ctx context.Context) {
	keep := w.config.Retention
	expireEvery := min(time.Hour, keep.Rejections, keep.Outcomes, keep.Ledger)
	var expired time.Time
	for sleep(ctx, w.policy.Lease/3, nil) {
		if !w.gate.open() {
			continue
		}
		// While the fleet is held, the model's requests go unclaimed by design.
		var kinds []policy.Kind
		for name, k := range w.kinds {
			if w.gate.open(k.providers...) {
				kinds = append(kinds, name)
			}
		}
		step, cancel := context.WithTimeout(ctx, 5*time.Minute)
		requests, err := w.writer.Sweep(step, kinds)
		if len(requests) > 0 {
			w.request(ctx, requests)
			w.metrics.swept.Add(float64(len(requests)))
			w.log.Info().Int("operations", len(requests)).Msg("sweep")
		}
		if err == nil && time.Since(expired) > expireEvery {
			expired, err = time.Now(), w.expireRecords(step)
		}
		cancel()
		if err != nil && ctx.Err() == nil {
			w.log.Warn().Err(err).Msg("can't sweep; retrying")
		}
	}
}

// expireRecords goes by the fleet's retention, which another worker may have set.
func (w *Worker) expireRecords(ctx context.Context) error {
	stored, err := w.writer.Environment(ctx)
	if err != nil {
		return err
	}
	return w.writer.Expire(ctx, retentionOf(stored))
}
