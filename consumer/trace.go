package consumer

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

const traceHeader = "traceparent"

// traceparent returns a message's header of that name, in any case, if it is valid.
func traceparent(header nats.Header) string {
	for name, values := range header {
		if strings.EqualFold(name, traceHeader) && len(values) > 0 {
			return formatTrace(parseTrace(context.Background(), values[0]))
		}
	}
	return ""
}

func parseTrace(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceHeader: parent})
}

func formatTrace(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceHeader]
}

// traceIntake continues each publisher's trace, and makes the new span the
// parent that is stored with the events. The caller ends the spans.
func (w *Worker) traceIntake(ctx context.Context, deliveries []persistence.Delivery) (end func(error)) {
	var spans []trace.Span
	for i, d := range deliveries {
		if d.Trace != "" {
			ctx, span := w.tracer.Start(parseTrace(ctx, d.Trace), "intake", trace.WithSpanKind(trace.SpanKindConsumer),
				trace.WithAttributes(attribute.String("retaind.bank", d.Bank), attribute.Int("retaind.events", len(d.Events))),
				trace.WithAttributes(w.broker.messaging(d.Message)...))
			deliveries[i].Trace, spans = formatTrace(ctx), append(spans, span)
		}
	}
	return func(err error) {
		for _, span := range spans {
			if err != nil {
				span.SetStatus(codes.Error, "not stored")
				span.SetAttributes(attribute.String("error.type", "not_stored"))
			}
			span.End()
		}
	}
}

// messaging describes the processing of a retain message, in OpenTelemetry's conventions.
func (b *broker) messaging(m memory.Message) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.system", "nats"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.destination.name", memory.Clean(b.Prefix+m.Bank)), // A collector takes only UTF-8.
		attribute.String("messaging.destination.template", b.Prefix+"{bank}"),
		attribute.String("messaging.consumer.group.name", b.names.Consumer("intake")),
		attribute.String("messaging.message.id", m.Identity),
		attribute.Int("messaging.message.body.size", len(m.Body)),
	}
}

// traceRound starts a round's span. A round serves many events, so it continues
// one's trace, a sampled one if there is any, and links to the others.
func (w *Worker) traceRound(ctx context.Context, round *persistence.Round) (context.Context, trace.Span) {
	var links []trace.Link
	seen := map[string]bool{"": true}
	for _, task := range round.Tasks {
		if !seen[task.Trace] {
			seen[task.Trace], links = true, append(links, trace.LinkFromContext(parseTrace(ctx, task.Trace)))
		}
	}
	parent := ctx
	if len(links) > 0 {
		i := max(0, slices.IndexFunc(links, func(l trace.Link) bool { return l.SpanContext.IsSampled() }))
		parent = trace.ContextWithRemoteSpanContext(ctx, links[i].SpanContext)
		links = slices.Delete(links, i, i+1)
	}
	return w.tracer.Start(parent, string(round.Kind), trace.WithLinks(links...), trace.WithAttributes(attribute.String("retaind.bank", round.Bank)))
}

// traceModel starts the span of a call, described in OpenTelemetry's conventions for generative AI.
func (w *Worker) traceModel(ctx context.Context, p *provider, task string) (context.Context, trace.Span) {
	identity, operation := p.account.Load().Identity, "chat"
	if p.model == nil {
		operation = "embeddings"
	}
	attributes := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", operation),
		attribute.String("gen_ai.provider.name", cmp.Or(identity.API, identity.Model)),
		attribute.String("gen_ai.request.model", identity.Model),
	}
	kind := trace.SpanKindInternal
	if server := (url.URL{Host: identity.Host}); server.Host != "" {
		kind, attributes = trace.SpanKindClient, append(attributes, attribute.String("server.address", server.Hostname()))
		if port, err := strconv.Atoi(server.Port()); err == nil {
			attributes = append(attributes, attribute.Int("server.port", port))
		}
	}
	return w.tracer.Start(ctx, "model "+task, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
}

func traceCall(span trace.Span, used memory.Usage, result policy.Failure) {
	span.SetAttributes(
		attribute.Int64("gen_ai.usage.input_tokens", used.Input),
		attribute.Int64("gen_ai.usage.output_tokens", used.Output),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", used.CachedInput),
	)
	if result.Class != policy.OK {
		span.SetStatus(codes.Error, result.Error())
		span.SetAttributes(attribute.String("error.type", string(result.Class)))
	}
}
