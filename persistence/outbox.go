package persistence

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

type outcome struct {
	bank, kind string
	data       map[string]any
}

// emit adds an outcome to the transaction. Its data holds no remembered text.
func (t *tx) emit(bank, kind string, data map[string]any) {
	t.outcomes = append(t.outcomes, outcome{bank, kind, data})
}

func (t *tx) saveOutcomes() error {
	type row struct {
		Bank, Type string
		Body       []byte
	}
	rows := make([]row, len(t.outcomes))
	for i, o := range t.outcomes {
		data, err := json.Marshal(o.data)
		if err != nil {
			return fmt.Errorf("encode %s: %w", o.kind, err)
		}
		body, err := json.Marshal(memory.Outcome{ID: rand.Text(), Type: o.kind, Bank: o.bank, Time: t.now.UTC(), Data: data})
		if err != nil {
			return fmt.Errorf("encode %s: %w", o.kind, err)
		}
		rows[i] = row{o.bank, o.kind, body}
		if t.rules.Webhooks {
			t.owe(policy.Webhook, o.bank)
		}
	}
	sql := `INSERT INTO outbox (bank, type, body) SELECT * FROM unnest($1::text[], $2::text[], $3::json[])`
	if t.rules.Webhooks {
		sql = `WITH o AS (` + sql + ` RETURNING *) INSERT INTO tasks (id, kind, bank, payload) SELECT id, 'webhook', bank, body FROM o`
	}
	execRows(t, rows, sql)
	return nil
}

// An Unsent is a [memory.Outcome] that is committed and not yet published.
type Unsent struct {
	Bank, Type string
	Body       []byte
}

// Relay hands up to limit outcomes to publish, and removes them only if that
// succeeds. It returns how many there were. Workers that relay at once get
// different ones.
func (w *Writer) Relay(ctx context.Context, limit int, publish func([]Unsent) error) (int, error) {
	var unsent []Unsent
	_, err := w.change(ctx, keyed, nil, func(t *tx) error {
		t.each(func(rows pgx.Rows) error {
			var u Unsent
			err := rows.Scan(&u.Bank, &u.Type, &u.Body)
			unsent = append(unsent, u)
			return err
		}, `DELETE FROM outbox WHERE id = ANY(ARRAY(SELECT id FROM outbox ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED))
			RETURNING bank, type, body`, limit)
		if err := t.flush(ctx); err != nil || len(unsent) == 0 {
			return err
		}
		return publish(unsent)
	})
	return len(unsent), err
}
