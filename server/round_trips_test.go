package server_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/internal/testenv"
)

// A tripLog has the statements of each batch, by connection.
type tripLog struct {
	tripCounter
	mu      sync.Mutex
	batches map[*pgx.Conn][]string
}

func (l *tripLog) TraceBatchStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	var statements string
	for _, query := range data.Batch.QueuedQueries {
		statements += query.SQL + ";"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batches[conn] = append(l.batches[conn], statements)
	return ctx
}

func TestNamingChangedObservationsAddsNoRoundTripToAConsolidation(t *testing.T) {
	t.Parallel()
	c, log := newConfig(t), &tripLog{batches: map[*pgx.Conn][]string{}}
	config, err := pgxpool.ParseConfig(c.DatabaseURL)
	check(t, err)
	config.ConnConfig.Tracer, config.MaxConns = log, 10
	c.Pool, err = pgxpool.NewWithConfig(t.Context(), config)
	check(t, err)
	t.Cleanup(c.Pool.Close)
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "ana", "Porto")
	testenv.Eventually(t, "the fact is consolidated", func() (done bool) {
		check(t, c.Pool.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM observations)`).Scan(&done))
		return done
	})

	log.mu.Lock()
	defer log.mu.Unlock()
	saved := false
	for _, batches := range log.batches {
		if i := slices.IndexFunc(batches, func(b string) bool { return strings.Contains(b, "INSERT INTO observations") }); i > 0 {
			// The save takes three: one reads, one writes, and one commits with the outcomes.
			if saved = true; !strings.HasPrefix(batches[i-1], "BEGIN") || !strings.HasSuffix(batches[i+1], "COMMIT;") {
				t.Errorf("the round trips are %q", batches[i-1:i+2])
			}
		}
	}
	if !saved {
		t.Error("no batch saved an observation")
	}
}
