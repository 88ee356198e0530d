package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence"
)

func (c Config) openStore(ctx context.Context, opened *closers) (*persistence.Store, error) {
	secret := c.databaseURL()
	switch {
	case c.Pool != nil:
		return persistence.New(c.Pool), nil
	case !secret.IsSet():
		return nil, errors.New("DATABASE_URL must be set, as in postgres://user:password@host:5432/database; `retaind dev` needs none")
	case secret.File != "":
		secret.Check = isPostgresURL
	}
	url, err := secret.Watch(c.Logger())
	if err != nil {
		return nil, err
	}
	store, err := persistence.OpenWith(ctx, persistence.Connection{URL: url, LinkCheck: c.LinkCheck})
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	opened.add(store.Close)
	return store, nil
}

func isPostgresURL(url string) error {
	if _, err := pgxpool.ParseConfig(url); err != nil { // pgx's error may quote the password.
		return errors.New("a Postgres URL such as postgres://user:password@host:5432/database")
	}
	return nil
}
