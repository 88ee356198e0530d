package openai

import (
	"context"
	"net"
	"net/http"
	"time"
)

// newTransport returns a transport that gives up a dead connection after four or five
// checks. A model may think in silence for minutes, so silence is no sign: it asks for
// a sign of life, with HTTP/2 pings and TCP keepalives, which a busy server still gives.
//
// HTTP/1.1 has no ping. There, a proxy that answers keepalives and passes nothing on
// looks the same as a slow model, and only the call's timeout ends the wait.
func newTransport(check time.Duration) *http.Transport {
	dialer := net.Dialer{Timeout: 4 * check, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 2 * check, Interval: check, Count: 3}}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if tcp, ok := conn.(*net.TCPConn); ok {
				watchAcks(tcp, check)
			}
			return conn, err
		},
		TLSHandshakeTimeout: 4 * check,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 2 * check, PingTimeout: 2 * check},
	}
}
