package browse

import (
	"github.com/retaind/retaind/persistence"
)

// A Reader shapes a store's rows as the types of package view.
type Reader struct{ store *persistence.Store }

// New returns a reader of the store.
func New(store *persistence.Store) Reader { return Reader{store} }
