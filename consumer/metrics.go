package consumer

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// metrics count what this worker did. None has a bank label, as banks are unbounded.
type metrics struct {
	heldFor                                prometheus.Gauge
	events, requests, tasks, calls, tokens *prometheus.CounterVec
	latency                                *prometheus.HistogramVec
	swept                                  prometheus.Counter
	kept                                   *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer, model *slots) *metrics {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	with.NewGauge(prometheus.GaugeOpts{Name: "retaind_slots", Help: "Rounds that this worker may run at once."}).Set(float64(model.size))
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "retaind_slots_busy", Help: "Slots in use."}, func() float64 { return float64(model.busy()) })
	m := &metrics{
		heldFor:  with.NewGauge(prometheus.GaugeOpts{Name: "retaind_intake_held_seconds", Help: "How long this worker has held its oldest retain message that is not yet stored."}),
		events:   counter("retaind_intake_events_total", "Events taken in, by result: stored, duplicate or rejected.", "result"),
		requests: counter("retaind_requests_total", "Requests handled, by reply: done, collapse, yield, wait, park, ignore or fail.", "kind", "reply"),
		tasks:    counter("retaind_tasks_total", "Tries at tasks, by result: done, failed or gave_up.", "kind", "result"),
		calls:    counter("retaind_model_calls_total", "Model calls, by result: ok or a failure class.", "kind", "result"),
		tokens:   counter("retaind_model_tokens_total", "Tokens used, by direction: input or output. Embeddings have the kind embed.", "kind", "direction"),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "retaind_model_call_seconds", Help: "Time that model calls took.", Buckets: prometheus.ExponentialBuckets(0.125, 2, 11),
		}, []string{"kind"}),
		kept: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "retaind_keep_stored_seconds", Help: "How far Postgres can go back with nothing lost. It has no series if RETAIND_KEEP_STORED is 0.",
		}, nil),
		swept: with.NewCounter(prometheus.CounterOpts{Name: "retaind_swept_operations_total", Help: "Operations requested again by the sweep."}),
	}
	// A series must exist at zero for its first increase to be seen.
	m.intake(persistence.Stored{})
	for _, kind := range policy.Kinds() {
		m.round(kind, persistence.Committed{})
		m.requests.WithLabelValues(string(kind), string(policy.Collapse))
		if kind.Billed() {
			m.used(string(kind), memory.Usage{})
		}
	}
	return m
}

func (m *metrics) keptFor(d time.Duration) { m.kept.WithLabelValues().Set(d.Seconds()) }

func (m *metrics) intake(stored persistence.Stored) {
	m.events.WithLabelValues("stored").Add(float64(stored.Events))
	m.events.WithLabelValues("duplicate").Add(float64(stored.Duplicates))
	m.events.WithLabelValues("rejected").Add(float64(stored.Rejected))
}

func (m *metrics) round(kind policy.Kind, result persistence.Committed) {
	m.tasks.WithLabelValues(string(kind), "done").Add(float64(result.Done))
	m.tasks.WithLabelValues(string(kind), "failed").Add(float64(result.Failed))
	m.tasks.WithLabelValues(string(kind), "gave_up").Add(float64(result.GaveUp))
}

func (m *metrics) call(kind string, result policy.Class, used memory.Usage, took time.Duration) {
	m.calls.WithLabelValues(kind, string(result)).Inc()
	m.latency.WithLabelValues(kind).Observe(took.Seconds())
	m.used(kind, used)
}

func (m *metrics) used(kind string, used memory.Usage) {
	m.tokens.WithLabelValues(kind, "input").Add(float64(used.Input))
	m.tokens.WithLabelValues(kind, "output").Add(float64(used.Output))
}
