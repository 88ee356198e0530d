package persistence

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/access"
)

// A Key is what is stored of an API key. The key itself is not.
type Key struct {
	ID string
	// Digest is the key's SHA-256.
	Digest []byte
	// Exactly one of Tenant and Bank is set.
	Tenant, Bank string
	// Access is "read", "write" or "admin".
	Access string
	// Name is a note for people.
	Name string
	// CreatedBy is the id of the key that made it, or empty for the fleet's token.
	CreatedBy string
	CreatedAt time.Time
}

// AddKey stores a key, and returns it with its time. It returns [ErrNotFound] if
// the key that makes it has been revoked.
func (w *Writer) AddKey(ctx context.Context, key Key) (Key, error) {
	added, err := access.AddKey(ctx, w.db, access.Key(key))
	switch {
	case err != nil:
		return Key{}, err
	case len(added) == 0:
		return Key{}, ErrNotFound
	}
	return Key(added[0]), nil
}

// FindKeys returns the keys with the given ids, in no order, leaving out those that don't exist.
func (s *Store) FindKeys(ctx context.Context, ids []string) ([]Key, error) {
	keys, err := access.FindKeys(ctx, s.pool, ids)
	return convert(keys, func(k access.Key) Key { return Key(k) }), err
}

// DeleteKey revokes a key, and ends its sessions. Deleting one that doesn't exist does nothing.
func (w *Writer) DeleteKey(ctx context.Context, id string) error {
	return access.DeleteKey(ctx, w.db, id)
}
