package rebuild

import (
	"context"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// A Survey is what a rebuild would have to do. persistence.Survey explains its fields.
type Survey struct {
	Running               bool
	Events, Chunks, Facts int64
	SomeChunks            []memory.Chunk
	SomeFacts             []memory.Fact
	SomeObservations      []memory.Observation
}

// Take counts a bank, and draws random samples of up to the given sizes.
func Take(ctx context.Context, db *queue.DB, bank string, batch, observations int) (s Survey, err error) {
	type counts struct{ Events, Chunks int64 }
	err = pg.Run(ctx, db.Pool, pg.Bulk, time.Minute, func(t *pg.Tx) error {
		t.Value(&s.Running, `SELECT EXISTS (SELECT FROM rebuilds WHERE bank = $1)`, bank)
		t.Value(&s.Facts, `SELECT count(*) FROM facts WHERE bank = $1 AND (id < (SELECT since FROM rebuilds WHERE bank = $1)) IS NOT FALSE`, bank)
		pg.Each(t, func(c counts) { s.Events, s.Chunks = c.Events, c.Chunks }, `SELECT count(DISTINCT e.id) AS events, count(*) AS chunks FROM `+readable, bank)
		pg.Each(t, func(c memory.Chunk) { s.SomeChunks = append(s.SomeChunks, c) },
			`SELECT c.id, c.text, e.role, e.name, e.context, e.time FROM `+readable+` ORDER BY random() LIMIT $2`, bank, batch)
		pg.Each(t, func(f memory.Fact) { s.SomeFacts = append(s.SomeFacts, f) },
			`SELECT id, text, speaker, time, stated_at FROM facts WHERE bank = $1 ORDER BY random() LIMIT $2`, bank, batch)
		pg.Each(t, func(o memory.Observation) { s.SomeObservations = append(s.SomeObservations, o) },
			`SELECT id, text, time, stated_at FROM observations WHERE bank = $1 AND superseded_by IS NULL ORDER BY random() LIMIT $2`, bank, observations)
		return nil
	})
	return s, err
}
