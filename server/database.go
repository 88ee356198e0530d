package server

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence"
)

func (c Config) openStore(ctx context.Context, opened *closers) (*persistence.Store, error) {
	switch {
	case c.Pool != nil:
		return persistence.New(c.Pool), nil
	case c.DatabaseURLFile != "":
		pool, err := c.openRotatingPool(ctx)
		if err != nil {
			return nil, err
		}
		opened.add(pool.Close)
		return persistence.New(pool), nil
	case c.DatabaseURL == "":
		return nil, errors.New("DATABASE_URL must be set, as in postgres://user:password@host:5432/database; `retaind dev` needs none")
	}
	store, err := persistence.Open(ctx, c.DatabaseURL)
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	opened.add(store.Close)
	return store, nil
}

// openRotatingPool returns a pool whose new connections take their user and password
// from DatabaseURLFile. The rest of the URL is read once, since a worker must not
// change its database.
func (c Config) openRotatingPool(ctx context.Context) (*pgxpool.Pool, error) {
	secret := c.databaseURL()
	secret.Check = func(url string) error {
		if _, err := pgxpool.ParseConfig(url); err != nil { // pgx's error may quote the password.
			return errors.New("a Postgres URL such as postgres://user:password@host:5432/database")
		}
		return nil
	}
	current, err := secret.Watch(c.Logger())
	if err != nil {
		return nil, err
	}
	url := current()
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("DATABASE_URL_FILE names a file that is no longer valid")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 10
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	if !strings.Contains(url, "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // It also works through PgBouncer.
	}
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		if now, err := pgxpool.ParseConfig(current()); err == nil {
			conn.User, conn.Password = now.ConnConfig.User, now.ConnConfig.Password
		}
		return nil
	}
	return pgxpool.NewWithConfig(ctx, config)
}
