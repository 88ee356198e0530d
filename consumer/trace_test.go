package consumer_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
)

// recordSpans returns a function that waits for the first span of a name to end.
func (r *rig) recordSpans() func(name string) sdk.ReadOnlySpan {
	recorder := tracetest.NewSpanRecorder()
	r.config.Tracing = sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	return func(name string) (found sdk.ReadOnlySpan) {
		testenv.Eventually(r.t, "the span "+name, func() bool {
			return slices.ContainsFunc(recorder.Ended(), func(s sdk.ReadOnlySpan) bool {
				found = s
				return s.Name() == name
			})
		})
		return found
	}
}

func (r *rig) retainTraced(body, header, value string) {
	must(r.js.PublishMsg(r.t.Context(), &nats.Msg{Subject: "retain.ana", Data: []byte(body), Header: nats.Header{header: {value}}}))(r.t)
}

func TestThePublishersTraceGoesOnThroughEveryStage(t *testing.T) {
	r := newRig(t)
	span := r.recordSpans()
	const traceID, publisher = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	r.start()
	r.retainTraced("I live in Porto.", "Traceparent", "00-"+traceID+"-"+publisher+"-01")
	if parent := span("intake").Parent().SpanID().String(); parent != publisher {
		t.Errorf("intake is a child of %s", parent)
	}
	for _, name := range []string{"intake", "extract", "model extract", "consolidate", "model consolidate"} {
		if got := span(name).SpanContext().TraceID().String(); got != traceID {
			t.Errorf("%s is in the trace %s", name, got)
		}
	}
}

func TestSpansFollowTheConventionsForMessagingAndModels(t *testing.T) {
	r := newRig(t)
	span := r.recordSpans()
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Porto", Purpose: memory.Consolidate}}})
	r.start()
	r.retainTraced("I live in Porto.", "traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	for name, want := range map[string]map[attribute.Key]string{
		"intake": {
			"messaging.system": "nats", "messaging.operation.name": "process", "messaging.destination.name": "retain.ana",
			"messaging.consumer.group.name": "retaind_intake", "messaging.message.body.size": "16",
		},
		"model extract": {
			"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "server.address": "127.0.0.1", "error.type": "",
			"gen_ai.request.model": memory.IdentityOf(r.config.Model).Model,
		},
		"model consolidate": {"error.type": "bad_output"},
	} {
		got := map[attribute.Key]string{}
		for _, a := range span(name).Attributes() {
			got[a.Key] = fmt.Sprint(a.Value.AsInterface())
		}
		for key, value := range want {
			r.same(name+"'s "+string(key), got[key], value)
		}
	}
}

func TestARoundContinuesASampledTraceAndLinksToTheOthers(t *testing.T) {
	r := newRig(t)
	span := r.recordSpans()
	w := r.start()
	r.check(w.SetPaused(t.Context(), true))
	for i, sampled := range []int{0, 1, 1} {
		r.retainTraced(fmt.Sprintf("My locker is number %d.", i), "traceparent", fmt.Sprintf("00-%032x-%016x-%02x", i+1, 1, sampled))
	}
	r.retainTraced("I live in Porto.", "traceparent", "not a trace")
	r.stored()
	r.check(w.SetPaused(t.Context(), false))
	extract := span("extract")
	if got := extract.SpanContext().TraceID().String(); got != fmt.Sprintf("%032x", 2) || len(extract.Links()) != 2 {
		t.Errorf("the round is in the trace %s, with the links %v", got, extract.Links())
	}
	if got := r.settle().Events.Ingested; got != 4 {
		t.Errorf("%d events are ingested", got)
	}
}
