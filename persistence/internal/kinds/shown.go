package kinds

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// SelectShown is a query for the observations that a prompt may show, as rows of
// [Shown]. More conditions follow it.
const SelectShown = `SELECT id, text, time, stated_at, coalesce(utc_offset, 0) AS utc_offset, coalesce(fact_key, 0) AS fact_key
	FROM observations WHERE superseded_by IS NULL AND NOT stale AND withheld_at IS NULL`

// Shown is a row of [SelectShown].
type Shown struct {
	ID, FactKey    int64
	Text           string
	Time, StatedAt time.Time
	UTCOffset      int
}

// Observation is the row as a prompt has it.
func (s Shown) Observation() memory.Observation {
	return memory.Observation{ID: s.ID, Text: s.Text, FactKey: s.FactKey, Time: inZone(s.Time, s.UTCOffset), StatedAt: inZone(s.StatedAt, s.UTCOffset)}
}

// Show returns those of the observations that a prompt may show, in the same order.
func Show(ctx context.Context, pool *pgxpool.Pool, found []memory.Observation) (shown []memory.Observation, err error) {
	ids := make([]int64, len(found))
	for i, o := range found {
		ids[i] = o.ID
	}
	rows, _ := pool.Query(ctx, `SELECT o.* FROM unnest($1::bigint[]) u (id), LATERAL (`+SelectShown+` AND id = u.id LIMIT 1) o`, ids) // Scan reports the error
	err = pg.Scan(rows, func(s Shown) { shown = append(shown, s.Observation()) })
	return shown, err
}

// inZone is t as its speaker saw it, which decides what "yesterday" means.
func inZone(t time.Time, utcOffset int) time.Time {
	if utcOffset == 0 {
		return t.UTC()
	}
	return t.In(time.FixedZone("", utcOffset))
}
