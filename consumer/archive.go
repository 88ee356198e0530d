package consumer

import (
	"context"
	"io"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// Export writes all that a bank holds to out, as JSON lines. After an error, what was
// written lacks its last line, and can't be imported.
func (w *Worker) Export(ctx context.Context, bank string, out io.Writer) error {
	if err := memory.CheckBank(bank); err != nil {
		return err
	}
	return w.writer.Export(ctx, bank, "", out)
}

// ExportTenant is [Worker.Export] for all of a tenant's banks, in one file.
func (w *Worker) ExportTenant(ctx context.Context, tenant string, out io.Writer) error {
	if err := memory.CheckTenant(tenant); err != nil {
		return err
	}
	return w.writer.Export(ctx, "", tenant, out)
}

// ImportOptions say what a file is trusted with.
type ImportOptions struct {
	// Limits takes daily_tokens, max_in_flight and paused from the file. Set it only
	// for a caller who may raise the bank's budget.
	Limits bool
}

// Import stores an exported bank under the given name, wholly or not at all, and calls no
// model. Of a tenant's export it takes the bank of that name. It changes nothing if the
// bank has the file's events already, and returns [persistence.ErrNotEmpty] if it has
// only others, or [persistence.ErrBadFile].
func (w *Worker) Import(ctx context.Context, bank string, file io.Reader, options ImportOptions) (memory.Imported, error) {
	return change(ctx, w, bank, func() (memory.Imported, []persistence.Request, error) {
		return w.writer.Import(ctx, bank, file, options.Limits)
	})
}
