package consumer

import (
	"context"

	"github.com/retaind/retaind/persistence"
)

// AddKey stores an API key, and returns it with its time. It returns [persistence.ErrNotFound]
// if the key that makes it has been revoked.
func (w *Worker) AddKey(ctx context.Context, key persistence.Key) (persistence.Key, error) {
	return w.writer.AddKey(ctx, key)
}

// RevokeKey deletes a key, and ends its sessions. Revoking one that doesn't exist does nothing.
func (w *Worker) RevokeKey(ctx context.Context, id string) error { return w.writer.DeleteKey(ctx, id) }

// EndSession ends a session of the dashboard on every worker. Ending one that is not live does nothing.
func (w *Worker) EndSession(ctx context.Context, id []byte) error {
	return w.writer.EndSession(ctx, id)
}
