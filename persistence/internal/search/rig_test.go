package search_test

import (
	stdcmp "cmp"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/persistence/internal/search"
	"github.com/retaind/retaind/persistence/internal/terms"
)

// A bank writes a bank's rows directly, and searches them.
type bank struct {
	t    *testing.T
	pool *pgxpool.Pool
	name string
}

type row struct {
	text    string
	day     int
	tags    []string
	sources []int64 // of a fact
	facts   []int64 // of an observation
	history bool
	vector  []float32
}

func day(n int) time.Time { return time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC) }

func openBank(t *testing.T) bank {
	t.Helper()
	t.Parallel()
	url := testenv.MigratedDatabase(t, persistence.Open)
	store, err := persistence.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if _, err := store.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	pool, err := pgxpool.New(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return bank{t, pool, "ana"}
}

// bothWays runs a test on rows that the sample holds, and again on rows
// that bury has pushed out of it, so that only the indexes can find them.
func bothWays(t *testing.T, test func(t *testing.T, b bank, bury func())) {
	t.Helper()
	b := openBank(t)
	for name, padding := range map[string]int{"sampled": 0, "buried": search.SampleSize} {
		t.Run(name, func(t *testing.T) {
			b := bank{t, b.pool, name}
			test(t, b, func() { b.many(padding, "padding %d") })
		})
	}
}

func (b bank) exec(sql string, args ...any) {
	b.t.Helper()
	if _, err := b.pool.Exec(b.t.Context(), sql, args...); err != nil {
		b.t.Fatal(err)
	}
}

func (b bank) insert(sql string, args ...any) (id int64) {
	b.t.Helper()
	if err := b.pool.QueryRow(b.t.Context(), sql+" RETURNING id", args...).Scan(&id); err != nil {
		b.t.Fatal(err)
	}
	return id
}

// chunk stores an event and returns its one chunk.
func (b bank) chunk(key, document string, onDay int) int64 {
	event := b.insert(`
		INSERT INTO events (id, bank, key, state, role, name, context, document, time, utc_offset, content_hash, published, last_seen)
		VALUES (nextval('ids'), $1, $2, 'ok', '', '', '', $3, $4, 0, '', 0, 0)`, b.name, key, document, day(onDay))
	return b.insert(`INSERT INTO chunks (id, event, position, text) VALUES (nextval('ids'), $1, 0, '')`, event)
}

// A turn is an event of one chunk.
type turn struct {
	text, name, document string
	time                 time.Time
	tags                 []string
	pending              bool
}

// say stores the turns in order, and returns the chunk of the last.
func (b bank) say(turns ...turn) (chunk int64) {
	for _, t := range turns {
		_, offset := t.time.Zone()
		event := b.insert(`
			INSERT INTO events (id, bank, key, state, role, name, context, document, time, utc_offset, tags, content_hash, published, last_seen)
			VALUES (nextval('ids'), $1, 'm-' || currval('ids'), CASE WHEN $2 THEN 'pending' ELSE 'ok' END, 'user', $3, '', $4, $5, $6,
				to_jsonb($7::text[]), '', 0, 0)`, b.name, t.pending, t.name, t.document, stdcmp.Or(t.time, day(0)), offset, t.tags)
		chunk = b.insert(`INSERT INTO chunks (id, event, position, event_bank, text, terms) VALUES (nextval('ids'), $1, 0, $2, $3, $4::text::tsvector)`,
			event, b.name, t.text, terms.Words(b.name, t.text))
	}
	return chunk
}

// bothWaysWithEvents is [bothWays] for events, which later ones push out of the sample.
func bothWaysWithEvents(t *testing.T, test func(t *testing.T, b bank, bury func())) {
	t.Helper()
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		test(t, b, func() {
			if bury(); b.name == "buried" {
				b.exec(`WITH e AS (
						INSERT INTO events (id, bank, key, state, role, name, context, document, time, utc_offset, content_hash, published, last_seen)
						SELECT nextval('ids'), $1, n::text, 'ok', '', '', '', 'padding', $2, 0, '', 0, 0 FROM generate_series(1, $3::int) n RETURNING id)
					INSERT INTO chunks (id, event, position, event_bank, text, terms) SELECT nextval('ids'), id, 0, $1, 'padding', '' FROM e`,
					b.name, day(1000), search.SampleSize)
			}
		})
	})
}

func everything(text string, limit int) memory.Query {
	return memory.Query{Text: text, Types: memory.AllTypes(), Limit: limit}
}

func (b bank) fact(r row) int64 {
	id := b.insert(`
		INSERT INTO facts (id, bank, text, speaker, time, stated_at, sources, in_document, tags, terms)
		VALUES (nextval('ids'), $1, $2, 'Ana', $3, $3, coalesce($4::bigint[], '{}'), false, to_jsonb($5::text[]), $6::text::tsvector)`,
		b.name, r.text, day(r.day), r.sources, r.tags, terms.Vector(b.name, r.text))
	b.embed(id, true, r.vector)
	return id
}

func (b bank) observation(r row) int64 {
	id := b.insert(`
		INSERT INTO observations (id, bank, text, time, stated_at, tags, superseded_by, terms)
		VALUES (nextval('ids'), $1, $2, $3, $3, to_jsonb($4::text[]), CASE WHEN $5 THEN 0 END, $6::text::tsvector)`,
		b.name, r.text, day(r.day), r.tags, r.history, terms.Vector(b.name, r.text))
	b.exec(`INSERT INTO evidence SELECT $1, unnest($2::bigint[])`, id, r.facts)
	b.embed(id, false, r.vector)
	return id
}

func (b bank) embed(id int64, fact bool, vector []float32) {
	if vector != nil {
		b.exec(`INSERT INTO embeddings VALUES ($1, $2, $3, $4)`, id, b.name, fact, vector)
	}
}

// many stores n numbered texts, from long ago, as both facts and observations.
func (b bank) many(n int, format string) {
	texts, vectors := make([]string, n), make([]string, n)
	for i := range n {
		texts[i] = fmt.Sprintf(format, i)
		vectors[i] = terms.Vector(b.name, texts[i])
	}
	b.exec(`
		WITH given AS (SELECT * FROM unnest($2::text[], $3::text[]::tsvector[]) g (text, terms)),
		stored AS (
			INSERT INTO facts (id, bank, text, speaker, time, stated_at, sources, in_document, terms)
			SELECT nextval('ids'), $1, text, '', $4, $4, '{}', false, terms FROM given)
		INSERT INTO observations (id, bank, text, time, stated_at, terms)
		SELECT nextval('ids'), $1, text, $4, $4, terms FROM given`, b.name, texts, vectors, day(-100))
}

func (b bank) recall(q memory.Query, vector ...float32) []memory.Recalled {
	b.t.Helper()
	results, err := search.Recall(b.t.Context(), b.pool, b.name, q, vector)
	if err != nil {
		b.t.Fatalf("recall %+v: %v", q, err)
	}
	return results
}

func (b bank) recalled(q memory.Query, vector ...float32) (texts []string) {
	b.t.Helper()
	for _, r := range b.recall(q, vector...) {
		texts = append(texts, r.Text)
	}
	return texts
}

func (b bank) related(limit int, vectors [][]float32, wanted ...string) (texts []string) {
	b.t.Helper()
	related, err := search.Related(b.t.Context(), b.pool, b.name, wanted, vectors, limit)
	if err != nil {
		b.t.Fatal(err)
	}
	for _, o := range related {
		texts = append(texts, o.Text)
	}
	return texts
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("results (-want +got):\n%s", diff)
	}
}
