package pg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Open prepares a pool without connecting to it. Each new connection takes its user and
// password from what url gives then. One that has waited for check is asked after; see [link].
func Open(ctx context.Context, url func() string, check time.Duration) (*pgxpool.Pool, error) {
	first := url()
	config, err := Parse(first)
	if err != nil {
		return nil, err
	}
	through := &pooler{known: strings.Contains(first, "default_query_exec_mode")}
	config.BeforeConnect = func(ctx context.Context, conn *pgx.ConnConfig) error {
		if now := url(); now != first {
			if rotated, err := Parse(now); err == nil {
				conn.User, conn.Password = rotated.ConnConfig.User, rotated.ConnConfig.Password
			}
		}
		return through.adapt(ctx, conn)
	}
	var pool atomic.Pointer[pgxpool.Pool]
	(&keeper{check: check, pool: &pool}).attach(config)
	opened, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open Postgres: %w", err)
	}
	pool.Store(opened)
	return opened, nil
}

// A pooler finds out, once, whether connections go through one such as
// PgBouncer, where a named prepared statement may not outlive its transaction.
type pooler struct {
	mu             sync.Mutex
	known, present bool
}

func (p *pooler) adapt(ctx context.Context, config *pgx.ConnConfig) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.known {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		// A pooler greets its clients with a process id of its own making.
		var pid uint32
		err = conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid)
		p.known, p.present = err == nil, pid != conn.PgConn().PID()
		if err := errors.Join(err, conn.Close(ctx)); err != nil {
			return err
		}
	}
	if p.present {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return nil
}
