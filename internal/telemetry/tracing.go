package telemetry

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Tracing returns a provider that exports over OTLP/HTTP as the standard OTEL_
// variables say, or one that does nothing if they name no endpoint. stop sends
// the last spans.
func Tracing(ctx context.Context, version string, log zerolog.Logger) (provider trace.TracerProvider, stop func(), err error) {
	variable, endpoint := otlpSetting("ENDPOINT")
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return noop.NewTracerProvider(), func() {}, nil
	}
	// The exporter would fall back to its default address.
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, nil, fmt.Errorf("%s must be a URL such as http://collector:4318", variable)
	}
	if variable, protocol := otlpSetting("PROTOCOL"); protocol == "grpc" {
		return nil, nil, fmt.Errorf("%s must be http/protobuf, whose usual port is 4318", variable)
	}
	// The SDK's own log quotes what it can't parse, which may be a key.
	otel.SetLogger(funcr.New(func(_, _ string) { log.Warn().Msg("an OTEL_ variable is malformed; it is ignored") }, funcr.Options{}))
	warn := func(err error) { log.Warn().Err(err).Msg("can't export traces") }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", variable, err)
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "retaind"), attribute.String("service.version", version)),
		resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	traces := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return traces, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		if err := traces.Shutdown(ctx); err != nil {
			warn(err)
		}
	}, nil
}

// otlpSetting reads the variable for traces, or else the one for all signals.
func otlpSetting(suffix string) (variable, value string) {
	variable = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if os.Getenv(variable) == "" {
		variable = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return variable, strings.TrimSpace(os.Getenv(variable))
}
