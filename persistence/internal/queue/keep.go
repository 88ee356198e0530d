package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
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
	Entry []byte
	// Held is set if Postgres holds the entry until the journal has it.
	Held bool
	err  error
}

// Keep has the entry copied to the journal once the transaction commits. Call it at most
// once, under the locks that order the change: receipts are numbered in that order.
func (t *Tx) Keep(entry journal.Entry) {
	if !t.Keeping() {
		return
	}
	r := &t.receipt
	r.Entry, r.err = json.Marshal(entry)
	// A message whose copy fails is delivered again. A deletion that is repeated finds nothing to delete.
	var unsent []byte
	if r.Held = entry.Messages == nil; r.Held {
		unsent = r.Entry
	}
	t.Value(&r.ID, `INSERT INTO receipts (id, unsent) VALUES (nextval('ids'), $1) RETURNING id`, unsent)
	t.Value(&r.Epoch, `SELECT name FROM epoch WHERE only_row`)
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

// send copies an entry to the journal, and reports whether Postgres has lost it meanwhile.
func (db *DB) send(ctx context.Context, r receipt) (lost bool, _ error) {
	if r.err != nil {
		return false, fmt.Errorf("%w: %w", ErrNotKept, r.err)
	} else if r.Entry == nil {
		return false, nil
	}
	if err := db.Rules.Journal.Keep(context.WithoutCancel(ctx), r.Epoch, r.ID, r.Entry); err != nil {
		return false, fmt.Errorf("%w: %w", ErrNotKept, err)
	}
	if !r.Held {
		return false, nil
	}
	tag, err := db.Pool.Exec(ctx, `UPDATE receipts SET unsent = NULL WHERE id = $1`, r.ID)
	return err == nil && tag.RowsAffected() == 0, nil // after an error it is sent twice, which does no harm
}

// SendUnsent copies to the journal the entries whose own workers could not, or died first.
func (db *DB) SendUnsent(ctx context.Context, epoch string) error {
	var unsent []receipt
	rows, _ := db.Pool.Query(ctx, `SELECT id, $1::text AS epoch, unsent AS entry, true AS held FROM receipts
		WHERE unsent IS NOT NULL ORDER BY id LIMIT 100`, epoch) // Scan reports the error
	err := pg.Scan(rows, func(r receipt) { unsent = append(unsent, r) })
	for i := 0; err == nil && i < len(unsent); i++ {
		_, err = db.send(ctx, unsent[i])
	}
	return err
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
