package pg

import (
	"iter"
	"reflect"

	"github.com/jackc/pgx/v5"
)

// pieceBytes is about how much of a large write is encoded at a time.
const pieceBytes = 2 << 20

// Pieces cuts rows into pieces, and gives what is queued for each a round trip of its own.
//
// Rows often share a large value, such as the metadata of their envelope. That costs no memory
// until they are encoded, when each row gets a copy, and the driver several more. With
// pieces, only one piece is encoded at a time, however large the whole.
func Pieces[T any](t *Tx, rows []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		columns, table := columnsOf[T](), reflect.ValueOf(rows)
		start := 0
		for i := range rows {
			if t.queued >= pieceBytes {
				if i > start && !yield(rows[start:i]) {
					return
				}
				t.earlier, t.batch, t.queued, start = append(t.earlier, t.batch), pgx.Batch{}, 0, i
			}
			row := table.Index(i)
			for _, c := range columns {
				if kind := c.field.Type.Kind(); kind == reflect.String || kind == reflect.Slice {
					t.queued += row.FieldByIndex(c.field.Index).Len()
				}
			}
		}
		if start < len(rows) {
			yield(rows[start:])
		}
	}
}

// WriteInPieces is [Write] with one statement for each of the [Pieces].
func WriteInPieces[T any](t *Tx, rows []T, sql string) {
	for piece := range Pieces(t, rows) {
		Write(t, piece, sql)
	}
}
