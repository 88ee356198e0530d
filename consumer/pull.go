package consumer

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// pullWait is how long one pull stays open.
const pullWait = 2 * time.Second

// pull calls fetch until ctx ends, with a consumer that it heals as needed.
// fetch reports how many messages it got.
func (w *Worker) pull(ctx context.Context, job string, ensure func(context.Context) (jetstream.Consumer, error), fetch func(jetstream.Consumer) (int, error)) {
	var consumer jetstream.Consumer
	var trusted time.Time
	for retry := newRetry(); ctx.Err() == nil; {
		var err error
		// In a cluster, a pull from a consumer that is gone may just time out.
		if time.Since(trusted) > max(w.policy.Lease, pullWait) {
			consumer, err = ensure(ctx)
			trusted = time.Now()
		}
		if err == nil {
			var got int
			if got, err = fetch(consumer); got > 0 {
				trusted = time.Now()
			}
		}
		if err == nil {
			retry = newRetry()
		} else if ctx.Err() == nil {
			w.log.Warn().Err(err).Str("consumer", job).Msg("can't pull from NATS; retrying")
			trusted = time.Time{}
			retry.wait(ctx)
		}
	}
}

// fetch opens a pull for up to n messages, which ends early when ctx does.
func fetch(ctx context.Context, consumer jetstream.Consumer, n int, each func(<-chan jetstream.Msg)) error {
	ctx, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	batch, err := consumer.Fetch(allowedBatch(consumer, n), jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	each(batch.Messages())
	return batch.Error()
}

// allowedBatch is n, or the server's max_request_batch if that is lower.
func allowedBatch(consumer jetstream.Consumer, n int) int {
	return min(n, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, n))
}

// identity names a message for good. Its sequence alone would not, since that
// starts over when a stream is made anew.
func identity(sequence uint64, published time.Time) string {
	return strconv.FormatUint(sequence, 10) + "-" + strconv.FormatInt(published.UnixNano(), 36)
}

// answered logs an answer that could not be sent. The message will come again.
func (w *Worker) answered(err error) {
	if err != nil {
		w.log.Warn().Err(err).Msg("can't answer a message; NATS will deliver it again")
	}
}
