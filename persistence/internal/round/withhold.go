package round

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// withhold keeps an observation out of later prompts. It can still be recalled.
func withhold(t *queue.Tx, bank string, id int64, failure policy.Failure) {
	t.Exec(`UPDATE observations SET withheld_at = now(), withheld_cause = $2, withheld_error = $3 WHERE id = $1`, id, failure.Class, failure.Detail)
	t.Emit(bank, "observation.withheld", map[string]any{"observation_ids": []int64{id}, "cause": failure.Class, "error": failure.Detail})
}

// release lets prompts show again the withheld observations that meet the condition, and counts them.
func (r *Runner) release(ctx context.Context, condition string, args pgx.NamedArgs) (released int, err error) {
	withheld := `FROM failures WHERE kind = '` + string(policy.Withheld) + `' AND ` + condition
	_, err = r.db.EachBank(ctx, func(t *queue.Tx, banks []string) error {
		var n int
		args["banks"] = banks
		t.Count(&n, `UPDATE observations SET withheld_at = NULL WHERE id IN (SELECT id `+withheld+` AND bank = ANY(@banks))`, args)
		err := t.Flush(ctx)
		released += n
		return err
	}, `SELECT DISTINCT bank `+withheld, args)
	return released, err
}
