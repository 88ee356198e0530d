package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

func (b *bench) resetStatements(ctx context.Context) error {
	if b.statements == 0 {
		return nil
	}
	_, err := b.admin.Exec(ctx, `CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()`)
	return err
}

// printStatements lists those that took Postgres longest. A statement's time includes its
// triggers and its waits, and a trigger's own statements are marked with an arrow.
func (b *bench) printStatements(ctx context.Context) error {
	if b.statements == 0 {
		return nil
	}
	rows, _ := b.admin.Query(ctx, `SELECT format('%6s ms %7s calls %8s rows %6s kB WAL %s%s', round(total_exec_time + total_plan_time), calls, rows,
			round(wal_bytes / 1000), CASE WHEN NOT toplevel THEN '↳ ' END, left(regexp_replace(query, '\s+', ' ', 'g'), 140))
		FROM pg_stat_statements ORDER BY total_exec_time + total_plan_time DESC LIMIT $1`, b.statements)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string]) // and the query's error
	for _, line := range lines {
		fmt.Fprintln(b.progress, line)
	}
	return err
}
