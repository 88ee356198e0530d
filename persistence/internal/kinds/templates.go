package kinds

import (
	"context"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// applyTemplates gives a bank the mental models that its settings name, and removes those
// that they no longer do. One of the bank's own wins over a template of the same name.
func applyTemplates(t *queue.Tx, bank string) {
	templates := t.Levels(bank).MentalModels()
	t.Exec(`WITH old AS (DELETE FROM mental_models WHERE bank = $1 AND from_template AND question IS DISTINCT FROM $2::jsonb ->> name RETURNING id)
		DELETE FROM tasks WHERE id = ANY(ARRAY(SELECT id FROM old))`, bank, templates)
	t.Exec(`INSERT INTO mental_models (bank, name, question, from_template)
		SELECT $1, key, value, true FROM jsonb_each_text($2::jsonb) ON CONFLICT DO NOTHING`, bank, templates)
}

// FollowTemplates brings the banks' mental models into line with their settings, and adds
// the tasks of answering the new ones.
func FollowTemplates(ctx context.Context, t *queue.Tx, banks []string) error {
	for _, bank := range banks {
		applyTemplates(t, bank)
	}
	var added []string
	pg.Collect(t.Tx, &added, insertRefreshes+`bank = ANY($1) AND from_template AND refreshed_at IS NULL ON CONFLICT DO NOTHING RETURNING bank`, banks)
	err := t.Flush(ctx)
	for _, bank := range added {
		t.Schedule(policy.Refresh, bank)
	}
	return err
}
