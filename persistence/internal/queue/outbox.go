package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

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
	pg.WriteInPieces(t.Tx, rows, sql)
	return nil
}

// Relay hands up to limit outcomes to publish, and removes those that it marks as
// sent. It returns how many there were, and the error of publish.
func (db *DB) Relay(ctx context.Context, limit int, publish func([]Unsent) ([]bool, error)) (int, error) {
	type row struct {
		ID int64
		Unsent
	}
	var ids []int64
	var unsent []Unsent
	var unpublished error
	_, err := db.Change(ctx, pg.Keyed, nil, func(t *Tx) error {
		pg.Each(t.Tx, func(r row) { ids, unsent = append(ids, r.ID), append(unsent, r.Unsent) },
			`SELECT id, bank, type, body, (SELECT enrolled FROM tenants WHERE tenant = tenant_of(outbox.bank)) IS TRUE AS for_tenant
			FROM outbox ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED`, limit)
		if err := t.Flush(ctx); err != nil || len(unsent) == 0 {
			return err
		}
		var sent []bool
		var done []int64
		sent, unpublished = publish(unsent)
		for i, ok := range sent {
			if ok {
				done = append(done, ids[i])
			}
		}
		t.Exec(`DELETE FROM outbox WHERE id = ANY($1)`, done)
		return nil
	})
	return len(unsent), errors.Join(unpublished, err)
}

// DropUnsent deletes those of the oldest outcomes that have waited longer than the given time.
func (db *DB) DropUnsent(ctx context.Context, waited time.Duration) (int, error) {
	const overdue = `(body->>'time')::timestamptz < now() - $1::interval`
	tag, err := db.Pool.Exec(ctx, `DELETE FROM outbox WHERE (SELECT `+overdue+` FROM outbox ORDER BY id LIMIT 1)
		AND id = ANY(ARRAY(SELECT id FROM outbox ORDER BY id LIMIT 50000)) AND `+overdue, waited)
	return int(tag.RowsAffected()), err
}
