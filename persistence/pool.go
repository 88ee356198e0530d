package persistence

import "github.com/jackc/pgx/v5/pgxpool"

// New returns a store on a pool that stays the caller's: [Store.Close] leaves it
// open. The pool's settings are taken as they are, so behind PgBouncer give it
// the query mode [pgx.QueryExecModeCacheDescribe], which [Open] picks by itself.
func New(pool *pgxpool.Pool) *Store { return &Store{pool: pool, borrowed: true} }
