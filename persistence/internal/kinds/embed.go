package kinds

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// embed gives facts and observations their vectors.
var embed = Kind{
	Subject:  `SELECT text, true AS is_fact FROM facts WHERE id = t.id UNION ALL SELECT text, false FROM observations WHERE id = t.id`,
	NewSaver: func(c *Commit) Saver { return &embedding{Commit: c} },
}

type embedding struct {
	nothing
	*Commit
}

func (e *embedding) Save(bank string, call *Call) {
	for i, task := range call.Tasks {
		if e.Exists(task) {
			e.Exec(`INSERT INTO embeddings (id, bank, fact, vector) VALUES ($1, $2, $3, $4)
				ON CONFLICT (id) DO UPDATE SET vector = $4`, task.ID, bank, task.IsFact, call.Vectors[i])
		}
	}
}

// EmbedMissing adds a task for each fact and current observation that has no
// vector. Those that failed start afresh, since the embedder may have been fixed,
// unless it refused their text.
func EmbedMissing(ctx context.Context, db *queue.DB) ([]queue.Request, error) {
	const missing = `(SELECT id, bank FROM facts UNION ALL SELECT id, bank FROM observations WHERE superseded_by IS NULL) s
		WHERE NOT EXISTS (SELECT FROM embeddings WHERE id = s.id)`
	return db.EachBank(ctx, func(t *queue.Tx, banks []string) error {
		t.Exec(`INSERT INTO tasks AS t (id, kind, bank) SELECT id, 'embed', bank FROM `+missing+` AND bank = ANY($1)
			ON CONFLICT (id, kind) DO UPDATE SET gave_up_at = NULL, attempts = 0 WHERE t.attempts > 0 AND t.cause <> 'refused'`, banks)
		for _, bank := range banks {
			t.Schedule(policy.Embed, bank)
		}
		return nil
	}, `SELECT DISTINCT bank FROM `+missing)
}

// DropVectors deletes every vector, and every task of making one.
func DropVectors(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `TRUNCATE embeddings;
		DELETE FROM tasks WHERE kind = 'embed'; DELETE FROM operations WHERE kind = 'embed';
		UPDATE tasks SET vector = NULL WHERE vector IS NOT NULL;
		UPDATE installation SET embed_model = NULL, embed_dimensions = NULL`)
	return err
}
