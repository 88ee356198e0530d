package api_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api"
	"github.com/retaind/retaind/internal/api/apitest"
)

func TestEveryRouteButTheProbesNeedsTheToken(t *testing.T) {
	c := start(t, "s3cret")
	routes := api.Routes()
	routes["GET /metrics"] = nil
	for pattern := range routes {
		line := strings.NewReplacer("{", "", "}", "").Replace(pattern)
		for _, wrong := range []string{"", "Bearer", "Bearer s3cre", "Basic s3cret"} {
			c.expect(401, "RETAIND_API_TOKEN", line, "", "Authorization", wrong)
		}
	}
	c.expect(200, "ok", "GET /livez", "")
	c.expect(200, "ok", "GET /readyz", "")
	c.expect(200, "backlog", "GET /v1/status", "", "Authorization", "bearer s3cret", "Host", "retaind.example")
	c.expect(403, "cross_site", "POST /pause", "", "Authorization", "Bearer s3cret", "Sec-Fetch-Site", "same-site")
}

func TestWithNoTokenOtherSitesAreRefused(t *testing.T) {
	c := start(t, "")
	for _, line := range []string{"GET /v1/status", "POST /v1/pause", "GET /", "POST /pause", "GET /metrics"} {
		for _, host := range []string{"other.example", "localhost.other.example:8377", "127.0.0.1.other.example"} {
			c.expect(403, "foreign_host", line, "", "Host", host)
		}
		c.expect(403, "cross_site", line, "", "Sec-Fetch-Site", "cross-site")
		c.expect(403, "cross_site", line, "", "Sec-Fetch-Site", "same-site")
		c.expect(403, "cross_site", line, "", "Origin", "https://other.example")
	}
	for _, host := range []string{"localhost", "LOCALHOST:8377", "[::1]:8377"} {
		c.expect(200, `"state":"ok"`, "GET /v1/status", "", "Host", host)
	}
	c.expect(200, "Overview", "GET /", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	c.expect(200, "paused", "POST /v1/pause", "", "Origin", c.URL)
}

func TestListenNamesTheSettingThatItRefuses(t *testing.T) {
	t.Parallel()
	taken, err := api.Listen("127.0.0.1:0", "")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, bad := range [][3]string{
		{":0", "", "set RETAIND_API_TOKEN"},
		{"0.0.0.0:0", "", "set RETAIND_API_TOKEN"},
		{"[::]:0", "", "set RETAIND_API_TOKEN"},
		{"", "", "set RETAIND_API_TOKEN"},
		{"127.0.0.1:0", "s3cret\n", "RETAIND_API_TOKEN must"},
		{"8377", "", "RETAIND_HTTP_ADDR must"},
		{taken.Addr().String(), "", "another RETAIND_HTTP_ADDR"},
	} {
		if _, err := api.Listen(bad[0], bad[1]); err == nil || !strings.Contains(err.Error(), bad[2]) {
			t.Errorf("Listen(%q, %q): %v, want %q", bad[0], bad[1], err, bad[2])
		}
	}
}

func TestStoppingLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	listener, err := api.Listen("127.0.0.1:0", "")
	if err != nil {
		t.Fatal(err)
	}
	watched := &watchedListener{listener, make(chan struct{})}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() {
		served <- api.Serve(ctx, watched, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stop()
			<-watched.closed
			if r.Context().Err() == nil {
				_, _ = io.WriteString(w, "finished")
			}
		}))
	}()
	c := &caller{t: t, Rig: &apitest.Rig{URL: "http://" + listener.Addr().String(), Transport: new(http.Transport)}}
	c.expect(200, "finished", "GET /", "")
	if err := <-served; err != nil {
		t.Error(err)
	}
}

type watchedListener struct {
	net.Listener
	closed chan struct{}
}

func (l *watchedListener) Close() error {
	close(l.closed)
	return l.Listener.Close()
}
