package server_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/server"
)

const fleetToken = "s3cret"

func callAs(ctx context.Context, srv *server.Server, secret, method, path, body string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+secret)
	srv.Handler().ServeHTTP(answer, request)
	return answer
}

func tenantKey(t *testing.T, srv *server.Server, tenant, access string) (key client.Key) {
	t.Helper()
	answer := callAs(t.Context(), srv, fleetToken, http.MethodPost, "/v1/keys", `{"tenant": "`+tenant+`", "access": "`+access+`"}`)
	if json.Unmarshal(answer.Body.Bytes(), &key) != nil || key.Secret == "" {
		t.Fatalf("no key: %s", answer.Body)
	}
	return key
}

// A tripCounter counts a pool's reads of keys, and each round trip that is made under a
// context from [counting].
type tripCounter struct{ keyReads atomic.Int64 }

type tripsKey struct{}

func counting(ctx context.Context) (context.Context, *atomic.Int64) {
	trips := new(atomic.Int64)
	return context.WithValue(ctx, tripsKey{}, trips), trips
}

func (c *tripCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if strings.Contains(query.SQL, "FROM keys WHERE id = ANY") {
		c.keyReads.Add(1)
	}
	return c.TraceBatchStart(ctx, nil, pgx.TraceBatchStartData{})
}

func (*tripCounter) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	if trips, ok := ctx.Value(tripsKey{}).(*atomic.Int64); ok {
		trips.Add(1)
	}
	return ctx
}

func (*tripCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*tripCounter) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*tripCounter) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

func startCounted(t *testing.T) (*server.Server, *tripCounter) {
	c, counter := newConfig(t), new(tripCounter)
	config, err := pgxpool.ParseConfig(c.DatabaseURL)
	check(t, err)
	config.ConnConfig.Tracer, config.MaxConns = counter, 10
	c.APIToken = fleetToken
	c.Pool, err = pgxpool.NewWithConfig(t.Context(), config)
	check(t, err)
	t.Cleanup(c.Pool.Close)
	srv, _ := start(t, c)
	return srv, counter
}

func TestCheckingAKeyAddsNoRoundTripToAWarmRecall(t *testing.T) {
	t.Parallel()
	srv, counter := startCounted(t)
	remembers(t, srv.Client(), "acme.ana", "Porto")
	key := tenantKey(t, srv, "acme", "read")
	trips := func(secret string) int64 {
		ctx, trips := counting(t.Context())
		if answer := callAs(ctx, srv, secret, http.MethodGet, "/v1/banks/acme.ana/recall?q=porto", ""); !strings.Contains(answer.Body.String(), "Porto") {
			t.Fatalf("recalled %s", answer.Body)
		}
		return trips.Load()
	}
	testenv.Eventually(t, "consolidation", func() bool {
		return strings.Contains(callAs(t.Context(), srv, fleetToken, http.MethodGet, "/v1/status", "").Body.String(), `"observations":1`)
	})
	withToken, cold, warm := trips(fleetToken), trips(key.Secret), trips(key.Secret)
	// Four refreshes take longer than one reading of a key holds.
	testenv.Eventually(t, "the key to be refreshed", func() bool { return counter.keyReads.Load() >= 5 })
	if later := trips(key.Secret); withToken == 0 || cold != withToken+1 || warm != withToken || later != withToken {
		t.Errorf("a recall takes %d round trips with the token, and with a key %d at first, then %d, and %d after a pause", withToken, cold, warm, later)
	}
}

func TestUnknownKeysShareTheirQueries(t *testing.T) {
	t.Parallel()
	srv, counter := startCounted(t)
	key := tenantKey(t, srv, "acme", "read")
	expect := func(secret string, status int) {
		if answer := callAs(t.Context(), srv, secret, http.MethodGet, "/v1/banks", ""); answer.Code != status {
			t.Errorf("got %d %s, want %d", answer.Code, answer.Body, status)
		}
	}
	if expect("not-shaped-like-a-key", http.StatusUnauthorized); counter.keyReads.Load() != 0 {
		t.Error("a malformed key was looked up")
	}
	began := time.Now()
	var requests sync.WaitGroup
	for range 2000 {
		requests.Go(func() { expect("rtd_"+strings.ToLower(rand.Text()[:16])+"_"+rand.Text(), http.StatusUnauthorized) })
	}
	expect(key.Secret, http.StatusOK)
	requests.Wait()
	// The bound is on the rate, so a slow machine only loosens it.
	if reads, most := counter.keyReads.Load(), 2+int64(51*time.Since(began).Seconds()); reads > most {
		t.Errorf("%d queries, where fifty a second allow %d", reads, most)
	}
}

func TestARevokedKeyDiesOnEveryWorkerEvenWithoutPostgres(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	c.APIToken = fleetToken
	first, _ := start(t, c)
	second, _ := start(t, c)
	database, err := url.Parse(c.DatabaseURL)
	check(t, err)
	proxy := testenv.Proxy(t, database.Host)
	database.Host = proxy.Addr()
	c.DatabaseURL = database.String()
	cutOff, _ := start(t, c)

	key := tenantKey(t, first, "acme", "write")
	// A retain needs Postgres for nothing but the key.
	retain := func(srv *server.Server, secret string) int {
		return callAs(t.Context(), srv, secret, http.MethodPost, "/v1/banks/acme.ana/retain", "I like tea.").Code
	}
	for _, srv := range []*server.Server{first, second, cutOff} {
		if status := retain(srv, key.Secret); status != http.StatusAccepted {
			t.Fatalf("a new key got %d", status)
		}
	}
	proxy.Cut()
	check(t, first.Client().RevokeKey(t.Context(), key.ID))
	revoked := time.Now()
	for srv, refusal := range map[*server.Server]int{first: http.StatusUnauthorized, second: http.StatusUnauthorized, cutOff: http.StatusServiceUnavailable} {
		testenv.Eventually(t, "the key to be refused", func() bool {
			age, status := time.Since(revoked), retain(srv, key.Secret)
			if status == http.StatusAccepted && age > 5*time.Second {
				t.Fatalf("the key still works %s after its revocation", age)
			}
			return status == refusal
		})
	}
	if status := retain(cutOff, fleetToken); status != http.StatusAccepted {
		t.Errorf("the token needs no Postgres, but got %d", status)
	}
	proxy.Restore()
	testenv.Eventually(t, "the key to be known as revoked", func() bool { return retain(cutOff, key.Secret) == http.StatusUnauthorized })

	conn, err := pgx.Connect(t.Context(), c.DatabaseURL)
	check(t, err)
	defer conn.Close(t.Context())
	key = tenantKey(t, first, "acme", "read")
	var row string
	check(t, conn.QueryRow(t.Context(), `SELECT keys::text || encode(digest, 'escape') FROM keys`).Scan(&row))
	if !strings.Contains(row, key.ID) || strings.Contains(row, key.Secret[strings.LastIndex(key.Secret, "_"):]) {
		t.Errorf("the key's row is %s", row)
	}
}
