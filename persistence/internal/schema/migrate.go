package schema

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// latestVersion is the number of the last migration.
func latestVersion() (int64, error) {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return 0, fmt.Errorf("read migrations: %w", err)
	}
	return goose.NumericComponent(files[len(files)-1].Name())
}

const versionTable = "retaind_migrations"

// Migrate brings the schema up to date, and returns how many migrations that
// took. Any number of processes may call it at once.
func Migrate(ctx context.Context, pool *pgxpool.Pool) (applied int, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return 0, fmt.Errorf("read migrations: %w", err)
	}
	// The lock belongs to a transaction, on a connection of its own, so it works
	// through a pooler and ends with a process that is killed.
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return 0, err
	}
	guard := pooled.Hijack()
	defer func() { err = errors.Join(err, guard.Close(ctx)) }()
	if err := lockSchema(ctx, guard); err != nil {
		return 0, fmt.Errorf("lock the schema: %w", err)
	}
	if err := createSchema(ctx, pool); err != nil {
		return 0, fmt.Errorf("create the schema that search_path names: %w", err)
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files, goose.WithTableName(versionTable))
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

// createSchema creates the first schema on the search path, if none of them exists. It
// leaves a path alone that already leads somewhere, since the tables may be there.
func createSchema(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `DO $$ DECLARE first text; BEGIN
		IF current_schema() IS NULL THEN
			first := (parse_ident(replace(current_setting('search_path'), '"$user"', quote_ident(current_user)), false))[1];
			EXECUTE format('CREATE SCHEMA %I', first);
		END IF;
	END $$`)
	return err
}

// lockSchema leaves conn in a transaction that holds the lock. It waits outside a
// transaction, because waiting processes could otherwise use up a pooler's
// connections and leave none for the process that migrates.
func lockSchema(ctx context.Context, conn *pgx.Conn) error {
	for {
		if _, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		var locked bool
		// Any other protocol would keep its snapshot, which an index that is built concurrently waits for.
		err := conn.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock(hashtext('"+versionTable+"'))", pgx.QueryExecModeSimpleProtocol).Scan(&locked)
		if err != nil || locked {
			return err
		}
		if _, err := conn.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}
