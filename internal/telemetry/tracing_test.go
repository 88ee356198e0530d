package telemetry_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/internal/telemetry"
)

func TestSpansAreExportedOnlyWhereTheVariablesSay(t *testing.T) {
	var exports atomic.Int64
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exports.Add(1) }))
	defer collector.Close()
	const all, traces, protocol, disabled = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_SDK_DISABLED"
	for name, c := range map[string]struct {
		env     map[string]string
		exports int64
		refusal string
	}{
		"no endpoint":      {},
		"for all signals":  {env: map[string]string{all: collector.URL}, exports: 1},
		"for traces alone": {env: map[string]string{traces: collector.URL + "/v1/traces"}, exports: 1},
		"disabled":         {env: map[string]string{all: collector.URL, disabled: "true"}},
		"no scheme":        {env: map[string]string{traces: collector.Listener.Addr().String()}, refusal: traces},
		"gRPC":             {env: map[string]string{all: collector.URL, protocol: "grpc"}, refusal: protocol},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range []string{all, traces, protocol, disabled} {
				t.Setenv(variable, c.env[variable])
			}
			provider, stop, err := telemetry.Tracing(t.Context(), "test", zerolog.Nop())
			if err != nil || c.refusal != "" {
				if err == nil || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got the error %v, want %q", err, c.refusal)
				}
				return
			}
			_, span := provider.Tracer("test").Start(t.Context(), "round")
			recording := span.IsRecording()
			span.End()
			stop()
			if got := exports.Swap(0); got != c.exports || recording != (c.exports > 0) {
				t.Errorf("%d exports, want %d; recording: %t", got, c.exports, recording)
			}
		})
	}
}
