package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// drainTimeout is how long requests under way may delay a stop.
const drainTimeout = 5 * time.Second

// Listen opens the API's port. With no token it refuses any address that
// another machine could reach.
func Listen(addr, token string) (net.Listener, error) {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("RETAIND_API_TOKEN must be printable ASCII with no space or line break, or no request could carry it")
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("RETAIND_HTTP_ADDR must be a host and a port, such as 127.0.0.1:8377: %w", err)
	}
	if token == "" && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("RETAIND_HTTP_ADDR %q can be reached from other machines: set RETAIND_API_TOKEN, or listen on 127.0.0.1", addr)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another RETAIND_HTTP_ADDR", err)
	}
	return listener, nil
}

// Serve answers requests until ctx ends, and then gives those under way a few
// seconds to finish. It closes the listener, and a stop is not an error.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	requests, abandon := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), stoppingKey{}, ctx.Done()))
	defer abandon()
	srv := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		WriteTimeout:      changeTimeout + readTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	stopped := make(chan error, 1)
	go func() { stopped <- srv.Serve(listener) }()
	select {
	case err := <-stopped:
		return errors.Join(fmt.Errorf("serve HTTP: %w", err), srv.Close())
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(requests, drainTimeout)
	defer cancel()
	if srv.Shutdown(drain) != nil {
		_ = srv.Close() // its only error is the listener's, which is closed already
	}
	<-stopped
	return nil
}

type stoppingKey struct{}

// stopping is closed when [Serve] starts to stop, so that a request that only waits can end.
func stopping(ctx context.Context) <-chan struct{} {
	stop, _ := ctx.Value(stoppingKey{}).(<-chan struct{})
	return stop
}

// LocalURL is how this machine reaches a server that listens on addr.
func LocalURL(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + addr
}
