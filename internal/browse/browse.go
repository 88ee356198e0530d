// Package browse reads what the API, the dashboard and the metrics show. It
// changes nothing, and no worker decides anything by it.
package browse

import (
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence"
)

// A Reader shapes a store's rows as the types of package view.
type Reader struct{ pool *pgxpool.Pool }

// New returns a reader that shares the store's connections.
func New(store *persistence.Store) Reader { return Reader{store.Pool()} }
