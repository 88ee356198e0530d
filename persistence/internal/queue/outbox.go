package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

type outcome struct {
	bank, typ string
	data      map[string]any
}

// Emit adds an outcome to the transaction. Its data holds no remembered text.
func (t *Tx) Emit(bank, typ string, data map[string]any) {
	t.outcomes = append(t.outcomes, outcome{bank, typ, data})
}

// An Unsent is a [memory.Outcome] that is committed and not yet published.
type Unsent struct {
	Bank, Type string
	Body       []byte
	ForTenant  bool
}

func (t *Tx) saveOutcomes() error {
	type row struct {
		Bank, Type string
		Body       pg.JSON
	}
	rows := make([]row, len(t.outcomes))
	for i, o := range t.outcomes {
		data, err := json.Marshal(o.data)
		if err != nil {
			return fmt.Errorf("encode %s: %w", o.typ, err)
		}
		body, err := json.Marshal(memory.Outcome{ID: rand.Text(), Type: o.typ, Bank: o.bank, Time: t.Now.UTC(), Data: data})
		if err != nil {
			return fmt.Errorf("encode %s: %w", o.typ, err)
		}
		rows[i] = row{Bank: o.bank, Type: o.typ, Body: body}
		if t.Rules.Webhooks {
			t.Schedule(policy.Webhook, o.bank)
		}
	}
	sql := `INSERT INTO outbox (bank, type, body) SELECT bank, type, body FROM {rows}`
	if t.Rules.Webhooks {
		sql = `WITH o AS (` + sql + ` RETURNING *) INSERT INTO tasks (id, kind, bank, payload) SELECT id, 'webhook', bank, body FROM o`
	}
	pg.Write(t.Tx, rows, sql)
	return nil
}

// Relay hands up to limit outcomes to publish, and removes them only if that
// succeeds. It returns how many there were.
func (db *DB) Relay(ctx context.Context, limit int, publish func([]Unsent) error) (int, error) {
	var unsent []Unsent
	_, err := db.Change(ctx, pg.Keyed, nil, func(t *Tx) error {
		pg.Each(t.Tx, func(u Unsent) { unsent = append(unsent, u) },
			`DELETE FROM outbox WHERE id = ANY(ARRAY(SELECT id FROM outbox ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED))
			RETURNING bank, type, body,
				(SELECT enrolled FROM tenants WHERE tenant = tenant_of(outbox.bank)) IS TRUE AS for_tenant`, limit)
		if err := t.Flush(ctx); err != nil || len(unsent) == 0 {
			return err
		}
		return publish(unsent)
	})
	return len(unsent), err
}
