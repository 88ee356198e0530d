package persistence

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// schemaVersion is the number of the last migration.
const schemaVersion = 1

const versionTable = "retaind_migrations"

// Migrate brings the schema up to date, and returns how many migrations that
// took. Any number of processes may call it at once.
func (s *Store) Migrate(ctx context.Context) (applied int, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return 0, fmt.Errorf("read migrations: %w", err)
	}
	// The lock belongs to a transaction, on a connection of its own, so it works
	// through a pooler and ends with a process that is killed.
	guard, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, guard.Close(ctx)) }()
	if _, err := guard.Exec(ctx, "BEGIN; SELECT pg_advisory_xact_lock(hashtext('"+versionTable+"'))"); err != nil {
		return 0, fmt.Errorf("lock the schema: %w", err)
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(s.pool), files, goose.WithTableName(versionTable))
	if err != nil {
		return 0, fmt.Errorf("read migrations: %w", err)
	}
	defer func() { err = errors.Join(err, provider.Close()) }()
	results, err := provider.Up(ctx)
	if err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	return len(results), nil
}
