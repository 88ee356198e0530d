package persistence

import (
	"context"
	"fmt"
	"time"

	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/redo"
)

// A Journal keeps a copy of each change that Postgres accepts, somewhere else.
type Journal = interface {
	// Keeping reports whether copies are wanted now.
	Keeping() bool
	// Keep stores an entry, after its transaction has committed.
	Keep(ctx context.Context, epoch string, receipt int64, entry []byte) error
	// Recover is called by a change that finds an epoch which has not been recovered.
	Recover(ctx context.Context) error
}

var (
	// ErrNotKept reports a change that is committed, and is not in the journal.
	ErrNotKept = queue.ErrNotKept
	// ErrLost marks an entry of the journal that can never be applied.
	ErrLost = redo.ErrLost
)

// An Epoch is a stretch of time in which Postgres can't have lost a commit. A restart,
// a failover or a restore ends it.
type Epoch struct {
	// Name is the database's identity, a dot, and a part that no other epoch has.
	Name string
	// Recovered is set once all that earlier epochs lost is back.
	Recovered bool
	// Unsent is set while Postgres holds entries that the journal may lack.
	Unsent bool
	// The checkpoint: at SavedAt, the database held every entry of the named Journal up to Position.
	Journal  string
	Position uint64
	SavedAt  time.Time
}

// Epoch returns the current epoch. In a new one, no id or fence of an earlier one is used again.
func (w *Writer) Epoch(ctx context.Context) (Epoch, error) {
	e, err := redo.Begin(ctx, w.db)
	return Epoch(e), err
}

// Missing returns those of the receipts whose changes the database lacks, in the order of those changes.
func (w *Writer) Missing(ctx context.Context, epoch string, receipts []int64) ([]int64, error) {
	return redo.Missing(ctx, w.db, epoch, receipts)
}

// SendUnsent hands the [Journal] the entries that it may lack.
func (w *Writer) SendUnsent(ctx context.Context, epoch string) error {
	return w.db.SendUnsent(ctx, epoch)
}

// Unsaved counts the entries that the database holds past its checkpoint.
func (w *Writer) Unsaved(ctx context.Context) (uint64, error) { return redo.Unsaved(ctx, w.db) }

// Redo makes a missing change again. The error may be [ErrLost].
func (w *Writer) Redo(ctx context.Context, epoch string, receipt int64, entry []byte) ([]Request, error) {
	requests, err := toPublish(redo.Apply(ctx, w.db, epoch, receipt, entry))
	if IsDataError(err) {
		err = fmt.Errorf("%w: %s", ErrLost, Describe(err))
	}
	return requests, err
}

// ReportLoss records a sentence for the operator, on something that can't be brought back.
func (w *Writer) ReportLoss(ctx context.Context, epoch, what string) error {
	return redo.ReportLoss(ctx, w.db, epoch, what)
}

// SaveEpoch marks the epoch as recovered, and stores its checkpoint if it names a journal.
func (w *Writer) SaveEpoch(ctx context.Context, e Epoch) ([]Request, error) {
	return toPublish(redo.Save(ctx, w.db, redo.Epoch(e)))
}
