package schema

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// withLock calls do while it holds the named lock. If another holds that, it waits, or else
// returns without the call. The lock belongs to a transaction, on a connection of its own, so
// it works through a pooler and ends with a process that is killed.
func withLock(ctx context.Context, pool *pgxpool.Pool, name string, wait bool, do func() error) (err error) {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	guard := pooled.Hijack()
	defer func() { err = errors.Join(err, guard.Close(ctx)) }()
	for {
		if _, err := guard.Exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		var locked bool
		// Any other protocol would keep its snapshot, which an index that is built concurrently waits for.
		err := guard.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock(hashtext('"+name+"'))", pgx.QueryExecModeSimpleProtocol).Scan(&locked)
		switch {
		case err != nil:
			return err
		case locked:
			return do()
		case !wait:
			return nil
		}
		// Processes that waited in their transactions could use up a pooler's connections,
		// and leave none for the one that has the lock.
		if _, err := guard.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}
