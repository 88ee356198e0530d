package mcp

import (
	"context"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Relay serves a host on in and out, until in ends, with the tools of a worker's endpoint. It
// connects anew for each request, so it outlasts the worker's outages.
func Relay(ctx context.Context, in io.Reader, out io.Writer, endpoint string, web *http.Client) error {
	r := relay{sdk.NewClient(implementation(), nil), &sdk.StreamableClientTransport{
		Endpoint: endpoint, HTTPClient: web, DisableStandaloneSSE: true, MaxRetries: -1,
	}}
	server := newServer()
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			switch request := request.(type) {
			case *sdk.ListToolsRequest:
				return r.list(ctx)
			case *sdk.CallToolRequest:
				return r.call(ctx, request.Params), nil
			default:
				return next(ctx, method, request)
			}
		}
	})
	return server.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: leftOpen{out}})
}

type leftOpen struct{ io.Writer }

func (leftOpen) Close() error { return nil }

type relay struct {
	client *sdk.Client
	worker sdk.Transport
}

// ask returns what the worker answers to one request.
func ask[T any](ctx context.Context, r relay, request func(*sdk.ClientSession) (*T, error)) (*T, error) {
	session, err := r.client.Connect(ctx, r.worker, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = session.Close() }() // The worker keeps no session.
	return request(session)
}

// The results are built anew, since the host may speak an older protocol than the worker.
func (r relay) list(ctx context.Context) (sdk.Result, error) {
	listed, err := ask(ctx, r, func(s *sdk.ClientSession) (*sdk.ListToolsResult, error) { return s.ListTools(ctx, nil) })
	if err != nil {
		return nil, err
	}
	return &sdk.ListToolsResult{Tools: listed.Tools, Cacheable: sdk.Cacheable{CacheScope: private}}, nil
}

// call reports any failure as the tool's, so that the model can read why and carry on.
func (r relay) call(ctx context.Context, asked *sdk.CallToolParamsRaw) sdk.Result {
	params := &sdk.CallToolParams{Name: asked.Name}
	if len(asked.Arguments) > 0 {
		params.Arguments = asked.Arguments
	}
	result := new(sdk.CallToolResult)
	if got, err := ask(ctx, r, func(s *sdk.ClientSession) (*sdk.CallToolResult, error) { return s.CallTool(ctx, params) }); err != nil {
		result.SetError(err)
	} else {
		result.Content, result.StructuredContent, result.IsError = got.Content, got.StructuredContent, got.IsError
	}
	return result
}
