package pg

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A watch follows the statements that name a table.
type watch struct {
	table  string
	follow func()
}

// Watch has follow called just before each flush of statements that name the table.
// What follow queues runs after those statements, in their round trip.
func (t *Tx) Watch(table string, follow func()) { t.watch = watch{table, follow} }

// EndWatch ends the watch. It flushes only if statements that name the table are still queued.
func (t *Tx) EndWatch(ctx context.Context) (err error) {
	if t.namesWatched() {
		err = t.Flush(ctx)
	}
	t.watch = watch{}
	return err
}

func (t *Tx) namesWatched() bool {
	names := func(batch pgx.Batch) bool {
		return slices.ContainsFunc(batch.QueuedQueries, func(q *pgx.QueuedQuery) bool { return strings.Contains(q.SQL, t.watch.table) })
	}
	return t.watch.follow != nil && (names(t.batch) || slices.ContainsFunc(t.earlier, names))
}
