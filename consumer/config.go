package consumer

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// Config describes a worker. Store, JetStream and Model are required; for the
// rest, zero means the default, or off.
type Config struct {
	Store     *persistence.Store
	JetStream jetstream.JetStream
	Streams   Streams
	// KeepStored is how long NATS keeps a copy of each change that Postgres has accepted, so that
	// a failover or a restore loses nothing. Nil leaves it as it is, at first 15 minutes, and 0 keeps none.
	KeepStored *time.Duration
	// StoredMaxBytes limits those copies, of which the oldest go first. Zero leaves it as it is, at first 1 GiB.
	StoredMaxBytes int64
	// Migrate brings the schema up to date at start.
	Migrate bool

	Model memory.Model
	// Consolidator, if set, consolidates and refreshes in Model's place.
	Consolidator memory.Model
	// Fallback, if set, takes over from either while that one's breaker is open.
	Fallback memory.Model
	// Prices are by the Model of each one's [memory.Identity]. A language model that
	// is not listed has the prices in Rules.
	Prices map[string]memory.Price
	// ModelTimeout ends the context of a call to Model or the embedder. Default 2 minutes.
	ModelTimeout time.Duration
	// Batch is the most chunks or facts in one call. Default 40.
	Batch int
	// BatchWait is how long new work may wait for more, to share a call. The builtin
	// model is free, and never waits.
	BatchWait time.Duration
	// Slots is how many rounds, and so model calls, may run at once. Default 16.
	Slots int
	// Environment holds values for the whole fleet, which the worker stores when it
	// starts. Those that it leaves unset stay as they are.
	Environment persistence.Environment
	// Limits, if set, fill all three limits of Environment. At first the fleet has
	// only one, of 20,000,000 tokens a day.
	Limits *policy.Limits
	// Rules default to [policy.Default] and a dedup window of a day. A Policy
	// that is not zero is taken as it is. Webhooks, Embeddings and Batching are
	// overwritten, to follow from the other fields, and so are Provider, Price and Journal.
	Rules persistence.Rules

	Embedding Embedding
	Webhook   Webhook
	// WebhookSecret, if set, is asked for each delivery in place of Webhook.Secret.
	WebhookSecret func() string
	// Retention fills those of Environment that it sets. At first they are 30 days for rejections, 7 for outcomes and 90 for the ledger.
	Retention persistence.Retention
	// LinkCheck is how long a webhook's HTTP/2 connection may be quiet before it is
	// pinged, and then how long the answer may take. Default 5 seconds.
	LinkCheck time.Duration
	// DrainTimeout is how long calls may go on once Run is told to stop. Default 25 seconds.
	DrainTimeout time.Duration

	Log zerolog.Logger
	// Metrics takes one worker. For more, use [prometheus.WrapRegistererWith].
	Metrics prometheus.Registerer
	Tracing trace.TracerProvider
}

const day = 24 * time.Hour

// complete fills in the defaults, and checks the result.
func (c *Config) complete() (err error) {
	c.ModelTimeout, c.DrainTimeout = cmp.Or(c.ModelTimeout, 2*time.Minute), cmp.Or(c.DrainTimeout, 25*time.Second)
	c.LinkCheck = cmp.Or(c.LinkCheck, 5*time.Second)
	c.Batch, c.Slots = cmp.Or(c.Batch, 40), cmp.Or(c.Slots, 16)
	c.Rules.Policy, c.Rules.DedupWindow = cmp.Or(c.Rules.Policy, policy.Default()), cmp.Or(c.Rules.DedupWindow, day)
	c.Rules.Webhooks, c.Rules.Embeddings = c.Webhook.URL != "", c.Embedding.Embedder != nil
	c.Rules.Batching = policy.Batching{Wait: c.BatchWait, Size: c.Batch}
	if _, free := c.Model.(builtin.Model); free {
		c.Rules.Batching = policy.Batching{}
	}
	c.completeEnvironment()
	if c.Tracing == nil {
		c.Tracing = noop.NewTracerProvider()
	}

	switch e := c.Environment; {
	case c.Store == nil || c.JetStream == nil || c.Model == nil:
		return errors.New("a worker needs a store, a JetStream and a model")
	case min(c.Batch, c.Slots, c.Embedding.Dimensions) < 0:
		return errors.New("none of Batch, Slots and Dimensions may be negative")
	case min(c.ModelTimeout, c.BatchWait, c.DrainTimeout, c.LinkCheck, c.Rules.DedupWindow, c.Retention.Rejections, c.Retention.Outcomes, c.Retention.Ledger) < 0:
		return errors.New("no timeout, batch wait, dedup window or retention may be negative")
	case negative(c.KeepStored) || c.StoredMaxBytes < 0:
		return errors.New("neither KeepStored nor StoredMaxBytes may be negative")
	case negative(e.DailyTokens) || negative(e.BankDailyTokens) || negative(e.MaxInFlight):
		return errors.New("no limit may be negative; 0 is none")
	}
	if err := c.Streams.Map.Check(); err != nil {
		return fmt.Errorf("the streams' Map: %w", err)
	}
	if c.Streams.Prefix, err = memory.SubjectPrefix(c.Streams.Prefix); err != nil {
		return fmt.Errorf("the streams' Prefix %w", err)
	}
	return errors.Join(memory.Namespace(c.Streams.Namespace).Check(), c.Rules.Policy.Check())
}

func (c *Config) completeEnvironment() {
	e := &c.Environment
	if l := c.Limits; l != nil {
		e.DailyTokens, e.BankDailyTokens, e.MaxInFlight = new(l.DailyTokens), new(l.BankDailyTokens), new(l.MaxInFlight)
	}
	for field, keep := range map[**time.Duration]time.Duration{
		&e.KeepRejected: c.Retention.Rejections, &e.KeepOutcomes: c.Retention.Outcomes, &e.KeepLedger: c.Retention.Ledger,
	} {
		if keep != 0 {
			*field = new(keep)
		}
	}
	c.Retention = retentionOf(*e)
}

func negative[T int | ~int64](n *T) bool { return n != nil && *n < 0 }
