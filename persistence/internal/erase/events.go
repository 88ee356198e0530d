package erase

import (
	"context"
	"errors"
	"strings"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// ErrNotFound reports that the bank has no such item.
var ErrNotFound = errors.New("not found")

// Event erases the event with the given id, its duplicates, and the rejections that
// carried that id. The id of a duplicate stands for the event that it repeats.
func Event(ctx context.Context, db *queue.DB, bank, key string) (Counts, []queue.Request, error) {
	return eraseItem(ctx, db, journal.Erasure{Bank: bank, Outcome: "event.deleted", Event: key}, func(e *erasure) error { return e.addEvent(ctx, key) })
}

func (e *erasure) addEvent(ctx context.Context, key string) error {
	var events []event
	pg.Each(e.t.Tx, func(ev event) { events = append(events, ev) }, `SELECT `+eventColumns+` FROM events e
		WHERE bank = $1 AND key IN ($2, (SELECT duplicate_of FROM events WHERE bank = $1 AND key = $2))`, e.bank, key)
	var rejections int
	e.t.Count(&rejections, `DELETE FROM rejections WHERE bank = $1 AND key = $2`, e.bank, key)
	if err := e.t.Flush(ctx); err != nil {
		return err
	}
	if len(events) == 0 {
		if e.gone.Events = rejections; rejections == 0 {
			return ErrNotFound
		}
		return nil
	}
	return e.addEvents(ctx, events)
}

// eraseItem runs the erasure that choose sets up, and announces it with the item's id.
func eraseItem(ctx context.Context, db *queue.DB, item journal.Erasure, choose func(*erasure) error) (Counts, []queue.Request, error) {
	var e erasure
	bank := item.Bank
	requests, err := db.Change(ctx, pg.Bulk, []string{bank}, func(t *queue.Tx) error {
		e = erasure{t: t, bank: bank, item: item}
		if err := choose(&e); err != nil {
			return err
		}
		if err := e.run(ctx); err != nil {
			return err
		}
		wakeWaiting(t)
		// Someone is watching for the result, so what is derived again does not wait to batch.
		for _, kind := range policy.Kinds() {
			t.FlushOperation(queue.Request{Kind: kind, Bank: bank})
		}
		data := e.gone.outcome()
		if kind, _, _ := strings.Cut(item.Outcome, "."); item.Event == "" {
			data[kind+"_id"] = item.ID
		} else {
			data["event_id"] = item.Event
		}
		t.Emit(bank, item.Outcome, data)
		return e.keep(ctx)
	})
	return e.gone, requests, err
}

// addEvents deletes events along with their duplicates, and adds their chunks to the erasure.
func (e *erasure) addEvents(ctx context.Context, events []event) error {
	t := e.t
	var ids []int64
	var keys []string
	for _, ev := range events {
		ids, keys = append(ids, ev.ID), append(keys, ev.Key)
	}
	type chunk struct {
		ID   int64
		Text string
	}
	var texts []string
	pg.Each(t.Tx, func(c chunk) { e.chunks, texts = append(e.chunks, c.ID), append(texts, c.Text) },
		`SELECT id, text FROM chunks WHERE event = ANY($1)`, ids)
	pg.Each(t.Tx, func(ev event) { events, keys = append(events, ev), append(keys, ev.Key) },
		`DELETE FROM events e WHERE bank = $1 AND duplicate_of = ANY($2) AND id <> ALL($3) RETURNING `+eventColumns, e.bank, keys, ids)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	if err := e.addBorrowers(ctx, ids, wordsOf(texts...)); err != nil {
		return err
	}
	t.Exec(`DELETE FROM events WHERE id = ANY($1)`, ids)
	t.Exec(`DELETE FROM rejections WHERE bank = $1 AND key = ANY($2)`, e.bank, keys)
	e.gone.Events += len(events)

	var deletions []Deletion
	for _, ev := range events {
		// Intake drops an expired event by its timestamp, so only one that stated none needs a record.
		if undated := ev.Time.UnixMicro() == ev.Published/1000; undated || e.horizon.IsZero() {
			deletions = append(deletions, ev.deletion(e.bank, Whole, ev.ContentHash))
		}
	}
	e.record(deletions)
	return nil
}
