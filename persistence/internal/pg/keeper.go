package pg

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A keeper replaces a pool's connections when they have gone silent, or lead to a server
// that is no longer the primary.
type keeper struct {
	check time.Duration
	pool  *atomic.Pointer[pgxpool.Pool] // nil until it is made

	mu        sync.Mutex
	renewed   time.Time
	abandoned []backend
}

// mostAbandoned bounds the list while no connection can be made.
const mostAbandoned = 1000

func (k *keeper) attach(config *pgxpool.Config) {
	dial, usual := config.ConnConfig.DialFunc, config.ConnConfig.OnPgError
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		l := &link{Conn: conn, keeper: k, dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, network, address) }}
		l.ctx, l.end = context.WithCancelCause(context.Background())
		return l, nil
	}
	config.ConnConfig.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		const readOnly = "25006"
		if err.Code == readOnly {
			k.renew()
		}
		return usual(conn, err)
	}
	config.AfterConnect = k.welcome
}

// renew has every connection replaced once it is idle, so that the host's name is looked
// up again. While a server stays read-only, that happens once for each check.
func (k *keeper) renew() {
	k.mu.Lock()
	due := time.Since(k.renewed) > k.check
	if due {
		k.renewed = time.Now()
	}
	k.mu.Unlock()
	if pool := k.pool.Load(); due && pool != nil {
		pool.Reset()
	}
}

func (k *keeper) abandon(b backend) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.abandoned) < mostAbandoned {
		k.abandoned = append(k.abandoned, b)
	}
}

// welcome has a new connection watched. It also ends the backends of dead ones, which
// would keep their locks: one that has half a statement waits for the rest for ever.
func (k *keeper) welcome(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, conn.Config().ConnectTimeout)
	defer cancel()
	var b backend
	// Behind a pooler the two ids differ, and there is no row.
	err := conn.QueryRow(ctx, `SELECT pid, backend_start FROM pg_stat_get_activity(pg_backend_pid()) WHERE pid = $1::bigint AND backend_start IS NOT NULL`,
		pgx.QueryExecModeExec, conn.PgConn().PID()).Scan(&b.pid, &b.started)
	if err != nil && conn.IsClosed() {
		return err
	}
	socket := conn.PgConn().Conn()
	if encrypted, ok := socket.(*tls.Conn); ok {
		socket = encrypted.NetConn()
	}
	if l, ok := socket.(*link); ok {
		l.watch(conn.Config(), b)
	}

	k.mu.Lock()
	abandoned := k.abandoned
	k.abandoned = nil
	k.mu.Unlock()
	var problems error
	for _, b := range abandoned {
		_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity($1) WHERE backend_start = $2`, pgx.QueryExecModeExec, b.pid, b.started)
		// A refusal is final, and no reason to do without this connection.
		if err != nil && conn.IsClosed() {
			k.abandon(b)
			problems = errors.Join(problems, err)
		}
	}
	return problems
}
