package telemetry

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

const scrapeTimeout = 5 * time.Second

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("retaind_"+name, help, labels, nil)
}

var (
	up            = gauge("dependency_up", "Whether JetStream answered this scrape, and whether Postgres did and takes writes.", "server")
	stalled       = gauge("stalled", "1 while events can't be stored although both servers answer, by cause: read_only or intake_stuck.", "cause")
	backlog       = gauge("backlog_messages", "Retain messages not yet stored.")
	runnable      = gauge("runnable_operations", "Operations that are running or could be, given slots. It is 0 while the model's work is held.")
	operations    = gauge("operations", "Operations, by state.", "state")
	events        = gauge("events", "Stored events, by state. Those given up also count as ingested.", "state")
	facts         = gauge("facts", "Facts, by state.", "state")
	failed        = gauge("failed_tasks", "Webhooks, refreshes and embeddings that were given up, and observations withheld from prompts.", "kind")
	oldestPending = gauge("oldest_pending_event_seconds", "How long the oldest pending event has waited, leaving out the banks that wait to batch.")
	outbox        = gauge("outbox_outcomes", "Outcomes that wait in Postgres to be published.")
	oldestUnsent  = gauge("outbox_oldest_seconds", "How long the oldest of them has waited.")
	modelState    = gauge("model_state", "1 for the model's state, and 0 for the others.", "state")
	failing       = gauge("provider_failing_seconds", "How long a provider's calls have been failing, with its state. It is 0 for one that works.", "provider", "state")
	overAllowance = gauge("banks_over_allowance", "Banks whose failing work is held, having used the day's allowance.")
	recoveries    = gauge("recoveries", "Times in the last day that Postgres went back in time, by whether all was brought back: complete or lossy.", "result")
	tokensToday   = gauge("tokens_today", "Tokens that the fleet has used this UTC day.")
	budget        = gauge("daily_token_budget", "The fleet's budget, or 0 for no limit.")
	costToday     = gauge("cost_today", "What today's tokens cost, at the configured prices.")
)

// Fleet is a collector of gauges for the whole fleet. Every worker reports the
// same values, so they are combined with max, not sum.
type Fleet struct {
	Store  *persistence.Store
	Worker *consumer.Worker
}

// Describe sends nothing, since which series exist depends on what is up.
func (Fleet) Describe(chan<- *prometheus.Desc) {}

// Collect reads the fleet's status.
func (f Fleet) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	each := func(desc *prometheus.Desc, values map[string]int64) {
		for label, value := range values {
			set(desc, float64(value), label)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()

	ask, cancel := context.WithTimeout(ctx, scrapeTimeout/2)
	defer cancel()
	waiting, _, err := f.Worker.Backlog(ask)
	if set(up, number(err == nil), "nats"); err == nil {
		set(backlog, float64(waiting))
	}
	s, err := browse.New(f.Store).Status(ctx, "")
	stall := view.Stall(f.Worker.Stalled(ctx))
	if set(up, number(err == nil && stall != view.ReadOnly), "postgres"); err != nil {
		return
	}
	for _, cause := range []view.Stall{view.ReadOnly, view.IntakeStuck} {
		set(stalled, number(stall == cause), string(cause))
	}

	o := s.Operations
	// Work that waits to retry or to batch, and work held by an outage, would only scale up idle workers.
	set(runnable, float64(o.Queued+o.Running)*number(!s.Model.Held() && stall != view.ReadOnly))
	each(operations, map[string]int64{"queued": o.Queued, "running": o.Running, "waiting": o.Waiting, "batching": o.Batching, "failed": o.Failed})
	e := s.Events
	each(events, map[string]int64{"pending": e.Pending, "ingested": e.Ingested, "gave_up": e.GaveUp, "duplicate": e.Duplicate, "rejected": e.Rejected})
	each(facts, map[string]int64{
		"consolidated":   s.Facts.Total - s.Facts.Unconsolidated - s.Facts.SetAside,
		"unconsolidated": s.Facts.Unconsolidated, "set_aside": s.Facts.SetAside,
	})
	each(failed, map[string]int64{"webhook": s.Failed.Webhooks, "refresh": s.Failed.Refreshes, "embed": s.Failed.Embeddings, "withheld": s.Failed.Observations})
	set(oldestPending, s.OldestPendingSeconds)
	set(outbox, float64(s.Outbox.Outcomes))
	set(oldestUnsent, s.Outbox.OldestSeconds)
	for _, state := range []string{"ok", "failing", "unavailable", "misconfigured", "throttled", "over_budget", "paused"} {
		set(modelState, number(s.Model.State == state), state)
	}
	// Two keys for one model share a name, and a series may be sent only once.
	seconds := map[[2]string]float64{}
	for _, p := range s.Model.Providers {
		labels, since := [2]string{p.Name, p.State}, cmp.Or(p.FailingSince, s.Time)
		seconds[labels] = max(seconds[labels], s.Time.Sub(since).Seconds())
	}
	for labels, value := range seconds {
		set(failing, value, labels[:]...)
	}
	set(overAllowance, float64(s.Model.BanksOverAllowance))
	results := map[string]int64{"complete": 0, "lossy": 0}
	for _, r := range s.Recoveries {
		if len(r.Lost) == 0 {
			results["complete"]++
		} else {
			results["lossy"]++
		}
	}
	each(recoveries, results)
	set(tokensToday, float64(s.Model.TokensToday))
	set(budget, float64(s.Model.DailyTokens))
	set(costToday, s.Model.CostToday)
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
