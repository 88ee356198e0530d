package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/retaind/retaind/persistence/internal/journal"
)

// A Journal keeps changes outside Postgres. persistence.Journal explains it.
type Journal = interface {
	Keeping() bool
	Keep(ctx context.Context, epoch string, receipt int64, entry []byte) error
	Recover(ctx context.Context) error
}

// ErrNotKept reports a change that is committed, and is not in the journal.
var ErrNotKept = errors.New("the change is made, but NATS has taken no copy of it, so a failover of Postgres could undo it")

// A Redo makes a [DB] that of a recovery.
type Redo struct {
	// Epoch is the one that is being recovered.
	Epoch string
	// Receipt is that of the entry that is being applied again, until a transaction has stored it.
	Receipt int64
}

// A receipt is a transaction's entry on its way to the journal.
type receipt struct {
	ID    int64
	Epoch string
	entry *journal.Entry
}

// Keep has the entry copied to the journal once the transaction commits. Call it at most
// once, under the locks that order the change: receipts are numbered in that order.
func (t *Tx) Keep(entry journal.Entry) {
	if t.Keeping() {
		t.receipt.entry = &entry
		t.Value(&t.receipt.ID, `INSERT INTO receipts (id) VALUES (nextval('ids')) RETURNING id`)
		t.Value(&t.receipt.Epoch, `SELECT name FROM epoch WHERE only_row`)
	}
}

// claimRedo stores the old receipt of an entry that is being applied again. That fails if
// another worker was first, so each entry is applied once however many workers recover.
func (t *Tx) claimRedo() {
	if t.redo.Receipt != 0 {
		t.Exec(`INSERT INTO receipts (id) VALUES ($1)`, t.redo.Receipt)
		t.Exec(`INSERT INTO recoveries AS r (epoch, reapplied) VALUES ($1, 1)
			ON CONFLICT (epoch) DO UPDATE SET reapplied = r.reapplied + 1`, t.redo.Epoch)
	}
}

// Keeping reports whether the entry given to [Tx.Keep] would be copied.
func (t *Tx) Keeping() bool {
	return t.redo.Epoch == "" && t.Rules.Journal != nil && t.Rules.Journal.Keeping()
}

func (r receipt) send(ctx context.Context, to Journal) error {
	if r.entry == nil {
		return nil
	}
	entry, err := json.Marshal(r.entry)
	if err == nil {
		err = to.Keep(context.WithoutCancel(ctx), r.Epoch, r.ID, entry)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotKept, err)
	}
	return nil
}

// readClock sets Now. For a worker it also fails the transaction if the database may have
// lost commits, since nothing may be built on it until those are back.
func (t *Tx) readClock() {
	if t.Rules.Journal == nil {
		t.Value(&t.Now, `SELECT clock_timestamp()`)
		return
	}
	t.Value(&t.Now, `SELECT check_epoch($1)`, t.redo.Epoch)
}

func needsRecovery(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "RD001"
}
