package consumer

import (
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// report gives a round its one log line, its metrics and its span's ending.
func (w *Worker) report(round *persistence.Round, result persistence.Committed, span trace.Span, took time.Duration, err error) {
	w.metrics.round(round.Kind, result)
	span.SetAttributes(attribute.Int("retaind.tasks.done", result.Done), attribute.String("retaind.reply", string(result.Reply.Verb)))

	level := zerolog.InfoLevel
	switch {
	case err != nil || result.Reply.Verb == policy.Fail:
		level = zerolog.ErrorLevel
		span.SetStatus(codes.Error, "the round failed")
	case result.Failed+result.GaveUp > 0:
		level = zerolog.WarnLevel
		span.SetStatus(codes.Error, string(result.Failure.Class))
	case len(round.Calls) == 0:
		level = zerolog.DebugLevel
	}
	line := w.log.WithLevel(level).Err(err).Str("kind", string(round.Kind)).Str("bank", round.Bank).Int("done", result.Done)
	if result.Failed+result.GaveUp > 0 {
		line.Int("failed", result.Failed).Int("gave_up", result.GaveUp)
	}
	if result.Failure.Class != "" {
		line.Str("cause", string(result.Failure.Class)).Str("detail", result.Failure.Detail)
	}
	if result.Reply.Verb == policy.Park {
		line.Stringer("retry_in", result.Reply.Delay)
	}
	if span.IsRecording() {
		line.Stringer("trace_id", span.SpanContext().TraceID())
	}
	var tokens int64
	for _, call := range round.Calls {
		tokens += call.Answer.Usage.Total()
	}
	line.Int("calls", len(round.Calls)).Int64("tokens", tokens).Int64("took_ms", took.Milliseconds()).
		Str("reply", string(result.Reply.Verb)).Msg("round")
}
