package archive

import (
	"context"
	"errors"
	"io"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// ErrNotEmpty reports that an import would mix two histories.
var ErrNotEmpty = errors.New("the bank holds other events, or some of these were deleted from it: import into a new bank, or forget this one first")

// Import stores the bank that a file holds under the given name, wholly or not at all.
// With limits it also takes the file's daily_tokens, max_in_flight and paused.
func Import(ctx context.Context, db *queue.DB, bank string, file io.Reader, limits bool) (memory.Imported, []queue.Request, error) {
	s := stager{bank: bank, limits: limits}
	requests, err := db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		var idle string
		t.Value(&idle, `SELECT current_setting('idle_in_transaction_session_timeout')`)
		t.Exec(`SET LOCAL idle_in_transaction_session_timeout = '5min'`) // it holds no lock while it waits for the file
		t.Value(&s.model, `SELECT coalesce(embed_model, '') FROM installation`)
		t.Value(&s.dimensions, `SELECT coalesce(embed_dimensions, 0) FROM installation`)
		t.Exec(`CREATE TEMPORARY TABLE import_rows (line integer, type text, number bigint, parent bigint, links bigint[], doc jsonb) ON COMMIT DROP`)
		t.Exec(`CREATE TEMPORARY TABLE import_ids (old_id bigint PRIMARY KEY, new_id bigint, of_type text) ON COMMIT DROP`)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		if err := s.read(ctx, t.Tx, file); err != nil {
			return err
		}
		if err := number(ctx, t.Tx); err != nil {
			return err
		}
		t.Exec(`SELECT set_config('idle_in_transaction_session_timeout', $1, true)`, idle)
		t.Lock(bank)
		var err error
		if s.counts.Repeated, err = repeated(ctx, t.Tx, bank); err != nil || s.counts.Repeated {
			return err
		}
		t.Keep(journal.Entry{Import: bank})
		t.Emit(bank, "bank.imported", map[string]any{"events": s.counts.Events, "facts": s.counts.Facts, "observations": s.counts.Observations})
		return store(ctx, t, bank)
	})
	return s.counts, requests, err
}

// number gives the staged rows their new ids, and checks what no single line shows.
func number(ctx context.Context, t *pg.Tx) error {
	type flaw struct {
		Line    int
		Problem string
	}
	var found error
	t.Exec(`INSERT INTO import_ids SELECT number, nextval('ids'), type
		FROM (SELECT DISTINCT ON (number) number, type FROM import_rows WHERE number IS NOT NULL ORDER BY number, line) ordered`)
	t.Exec(`ANALYZE import_rows (type, number), import_ids`)
	pg.Each(t, func(f flaw) { found = badLine(f.Line, f.Problem) }, `
		SELECT line, 'an earlier line has its number' AS problem
			FROM (SELECT line, row_number() OVER (PARTITION BY number ORDER BY line) AS n FROM import_rows WHERE number IS NOT NULL) r WHERE n > 1
		UNION ALL SELECT line, 'an earlier line holds the same ' || type
			FROM (SELECT line, type, row_number() OVER (PARTITION BY type, doc->>'key' ORDER BY line) AS n
				FROM import_rows WHERE doc ? 'key' AND type NOT IN ('deletion', 'rejection')) r WHERE n > 1
		UNION ALL SELECT line, format('it cites %s %s, which the file does not hold', cited, link)
			FROM (SELECT line, cited, unnest(links) AS link FROM import_rows
					JOIN (VALUES ('fact', 'chunk'), ('observation', 'fact'), ('mental_model', 'observation')) cites (type, cited) USING (type)
				UNION ALL SELECT line, type, parent FROM import_rows WHERE type = 'observation' AND parent IS NOT NULL) l
			WHERE NOT EXISTS (SELECT FROM import_ids WHERE old_id = link AND of_type = cited)
		ORDER BY line LIMIT 1`)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	return found
}

// repeated reports whether the bank has had all of the file's events. Those that were
// deleted or have expired since then count, so that a repeat does not bring them back.
func repeated(ctx context.Context, t *pg.Tx, bank string) (bool, error) {
	type verdict struct{ Repeated, Clashes bool }
	var v verdict
	pg.Each(t, func(row verdict) { v = row }, `
		SELECT (bool_and(stored OR deleted OR expired) AND bool_or(stored OR deleted)) IS TRUE AS repeated,
			bool_or(deleted) IS TRUE OR EXISTS (SELECT FROM events WHERE bank = $1) AS clashes
		FROM (SELECT EXISTS (SELECT FROM events WHERE bank = $1 AND key = r.key AND content_hash = r.content_hash) AS stored,
				(doc->>'key_hash')::bytea IN (SELECT key FROM deletions WHERE bank = $1) AS deleted,
				(r.time < (SELECT now() - keep_for($1))) IS TRUE AS expired
			FROM `+staged("event", "events")+`) e`, bank)
	if err := t.Flush(ctx); err != nil {
		return false, err
	}
	if v.Clashes && !v.Repeated {
		return false, ErrNotEmpty
	}
	return v.Repeated, nil
}

func store(ctx context.Context, t *queue.Tx, bank string) error {
	for _, s := range sections {
		for _, insert := range s.insert {
			t.Exec(insert, bank)
		}
	}
	t.Exec(`INSERT INTO tasks (id, kind, bank, gave_up_at, attempts, cause)
		SELECT `+newID("s.parent")+`, kind, $1, gave_up_at, attempts, cause FROM `+staged("task", "tasks"), bank)
	// No export has a fact that is in no observation and has no work, but an edited one may.
	t.Exec(`INSERT INTO tasks (id, kind, bank) SELECT id, 'consolidate', bank FROM facts f
		WHERE bank = $1 AND NOT EXISTS (SELECT FROM evidence WHERE fact = f.id) ON CONFLICT DO NOTHING`, bank)
	if t.Rules.Embeddings {
		t.Exec(`INSERT INTO tasks (id, kind, bank) SELECT `+newID("number")+`, 'embed', $1 FROM import_rows
			WHERE type IN ('fact', 'observation') AND parent IS NULL AND doc->>'vector' IS NULL`, bank)
	}
	t.Exec(`SELECT schedule_expiry($1, 'bank')`, bank)
	var pending []policy.Kind
	pg.Collect(t.Tx, &pending, `SELECT DISTINCT kind FROM tasks WHERE bank = $1 AND gave_up_at IS NULL AND kind <> 'webhook'`, bank)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	for _, kind := range pending {
		t.Schedule(kind, bank)
		t.FlushOperation(queue.Request{Kind: kind, Bank: bank})
	}
	return nil
}
