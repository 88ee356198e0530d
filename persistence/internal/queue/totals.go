package queue

import "context"

// AddUpTotals replaces the rows of the table totals by their sum. It does nothing
// while another worker does so.
func (db *DB) AddUpTotals(ctx context.Context) error {
	_, err := db.Pool.Exec(ctx, `WITH parts AS (
			DELETE FROM totals WHERE (SELECT pg_try_advisory_xact_lock(hashtextextended('retaind totals', 0)) FROM totals OFFSET 1 LIMIT 1)
			RETURNING *)
		INSERT INTO totals (pending, ingested, gave_up, duplicate, rejected, facts, unconsolidated, set_aside, observations, operations)
		SELECT sum(pending), sum(ingested), sum(gave_up), sum(duplicate), sum(rejected), sum(facts),
			sum(unconsolidated), sum(set_aside), sum(observations), sum(operations)
		FROM parts HAVING count(*) > 0`)
	return err
}
