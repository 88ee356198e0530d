package schema

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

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
	err = withLock(ctx, pool, versionTable, true, func() (err error) {
		applied, err = migrate(ctx, pool)
		return err
	})
	return applied, err
}

func migrate(ctx context.Context, pool *pgxpool.Pool) (applied int, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return 0, fmt.Errorf("read migrations: %w", err)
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
