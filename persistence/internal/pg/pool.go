package pg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Open prepares a pool without connecting to it.
func Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx's own error quotes the URL, and can't always find the password in a broken one.
		return nil, errors.New("not a Postgres URL such as postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 10
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	if !strings.Contains(url, "default_query_exec_mode") {
		config.BeforeConnect = new(pooler).adapt
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open Postgres: %w", err)
	}
	return pool, nil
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
