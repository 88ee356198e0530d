package erase

import (
	"context"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// derivedAgain is true of an old fact f whose chunks a rebuild has all read again.
const derivedAgain = `NOT ` + citesWithdrawn + ` AND NOT EXISTS (SELECT FROM tasks WHERE id = ANY(f.sources))`

// Replaced erases some of what a rebuild since the given id has derived again, and
// reports whether more is left. Old facts that it could not derive again are kept, and
// are consolidated into the new observations.
func Replaced(ctx context.Context, t *queue.Tx, bank string, since int64) (more bool, err error) {
	e := erasure{t: t, bank: bank, since: since}
	pg.Collect(t.Tx, &e.facts, `SELECT id FROM facts f WHERE bank = $1 AND id < $2 AND `+derivedAgain+` ORDER BY id LIMIT $3`, bank, since, stepRows)
	if err := t.Flush(ctx); err != nil {
		return false, err
	}
	if e.more = len(e.facts) == stepRows; !e.more {
		pg.Collect(t.Tx, &e.observations, `SELECT id FROM observations WHERE bank = $1 AND superseded_by IS NULL AND stale`, bank)
		if err := t.Flush(ctx); err != nil {
			return false, err
		}
	}
	if err := e.run(ctx); err != nil || e.more {
		return true, err
	}
	return false, e.endSteps(ctx)
}
