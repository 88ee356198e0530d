package kinds

import (
	"context"
	"time"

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

const unembedded = `(SELECT id, bank FROM facts UNION ALL SELECT id, bank FROM observations WHERE superseded_by IS NULL) s
	WHERE NOT EXISTS (SELECT FROM embeddings WHERE id = s.id)`

// EmbedMissing adds a task for each fact and current observation that has no
// vector. Those that failed start afresh, since the embedder may have been fixed,
// unless it refused their text.
func EmbedMissing(ctx context.Context, db *queue.DB) ([]queue.Request, error) {
	return embedMissingOf(ctx, db, `SELECT DISTINCT bank FROM `+unembedded)
}

func embedMissingOf(ctx context.Context, db *queue.DB, banks string) ([]queue.Request, error) {
	return db.EachBank(ctx, func(t *queue.Tx, banks []string) error {
		t.Exec(`INSERT INTO tasks AS t (id, kind, bank) SELECT id, 'embed', bank FROM `+unembedded+` AND bank = ANY($1)
			ON CONFLICT (id, kind) DO UPDATE SET gave_up_at = NULL, attempts = 0 WHERE t.attempts > 0 AND t.cause <> 'refused'`, banks)
		for _, bank := range banks {
			t.Schedule(policy.Embed, bank)
		}
		return nil
	}, banks)
}

// ResumeEmbedding is [EmbedMissing], but reads only the banks where embedding has failed,
// unless something may have been stored with no task to embed it.
func ResumeEmbedding(ctx context.Context, db *queue.DB) ([]queue.Request, error) {
	var began time.Time
	var complete bool
	err := db.Pool.QueryRow(ctx, `SELECT now(), (vectors_scanned_at > coalesce(unembedded_until, '-infinity')) IS TRUE FROM installation`).
		Scan(&began, &complete)
	if err != nil {
		return nil, err
	}
	if complete {
		return embedMissingOf(ctx, db, `SELECT bank FROM tasks WHERE gave_up_at IS NOT NULL AND kind = 'embed' AND cause <> 'refused'
			UNION SELECT bank FROM active_operations WHERE kind = 'embed'`)
	}
	requests, err := EmbedMissing(ctx, db)
	if err == nil {
		_, err = db.Pool.Exec(ctx, `UPDATE installation SET vectors_scanned_at = $1`, began)
	}
	return requests, err
}

// NoteUnembedded records that for the given time, memories may be stored with no task to embed them.
func NoteUnembedded(ctx context.Context, db *queue.DB, while time.Duration) error {
	_, err := db.Pool.Exec(ctx, `UPDATE installation SET unembedded_until = greatest(unembedded_until, now() + $1::interval)`, while)
	return err
}

// DropVectors deletes every vector, and every task of making one.
func DropVectors(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `TRUNCATE embeddings;
		DELETE FROM tasks WHERE kind = 'embed'; DELETE FROM operations WHERE kind = 'embed';
		UPDATE tasks SET vector = NULL WHERE vector IS NOT NULL;
		UPDATE installation SET embed_model = NULL, embed_dimensions = NULL, vectors_scanned_at = NULL`)
	return err
}
