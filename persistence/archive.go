package persistence

import (
	"context"
	"io"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/archive"
)

var (
	// ErrBadFile marks a file that can't be imported. The error names the line.
	ErrBadFile = archive.ErrBadFile
	// ErrNotEmpty reports an import into a bank that holds other events.
	ErrNotEmpty = archive.ErrNotEmpty
)

// maxTransfers is how many exports and imports run at once. Each holds a connection for
// as long as its caller takes, and the rest of the pool must stay free for the worker.
const maxTransfers = 2

// Export writes one snapshot of a bank to out, or of a tenant if that is named instead.
func (w *Writer) Export(ctx context.Context, bank, tenant string, out io.Writer) error {
	if err := w.transfers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.transfers.Release(1)
	return archive.Export(ctx, w.db.Pool, bank, tenant, out)
}

// Import stores an exported bank under the given name, wholly or not at all. With limits
// it also takes the file's daily_tokens, max_in_flight and paused.
func (w *Writer) Import(ctx context.Context, bank string, file io.Reader, limits bool) (memory.Imported, []Request, error) {
	if err := w.transfers.Acquire(ctx, 1); err != nil {
		return memory.Imported{}, nil, err
	}
	defer w.transfers.Release(1)
	imported, inner, err := archive.Import(ctx, w.db, bank, file, limits)
	requests, err := toPublish(inner, err)
	return imported, requests, err
}
