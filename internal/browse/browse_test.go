package browse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// scene has one of everything in the bank ana, and a little in others.
const scene = `
	INSERT INTO events (id, bank, key, state, document, role, name, context, time, utc_offset, content_hash, published, last_seen)
	SELECT id, bank, key, state, document, 'user', '', '', '2026-01-01Z', 0, '', id * 1e9, 0 FROM (VALUES
		(1, 'ana', 'done', 'ok', 'diary'), (2, 'ana', 'partly', 'gave_up', ''), (3, 'ana', 'retrying', 'pending', ''),
		(5, 'ana', 'again', 'duplicate', ''), (7, 'bob', 'done', 'pending', '')) e (id, bank, key, state, document);
	INSERT INTO rejections (id, bank, origin, key, document, cause, detail, body, published, created_at) VALUES
		(4, 'ana', 'a', 'binary', '', 'invalid_json', 'not JSON', '\x7bff00', 4e9, now() - interval '2 hours'),
		(6, 'ana', 'b', 'done', '', 'id_conflict', 'taken', 'other', 6e9, now());
	INSERT INTO chunks (id, event, position, start, text) VALUES
		(11, 1, 0, 0, 'I live in Porto.'), (12, 2, 1, 4, 'three'), (13, 2, 0, 0, 'one '), (14, 2, 1, 0, 'two '),
		(15, 3, 0, 0, 'soon'), (16, 7, 0, 0, 'his');
	INSERT INTO facts (id, bank, text, speaker, time, stated_at, sources, in_document, terms)
	SELECT id, 'ana', text, '', '2026-01-01Z', '2026-01-01Z', sources::bigint[], false, '' FROM (VALUES
		(21, 'cited', '{11,12,13}'), (22, 'new', '{11}'), (23, 'aside', '{11}')) f (id, text, sources);
	INSERT INTO observations (id, bank, text, superseded_by, time, stated_at, terms)
	SELECT id, 'ana', text, by, '2026-01-01Z', '2026-01-01Z', '' FROM (VALUES
		(31, 'Faro', 32), (32, 'Braga', 33), (33, 'Porto', NULL)) o (id, text, by);
	INSERT INTO evidence VALUES (31, 21), (33, 21);
	INSERT INTO mental_models (id, bank, name, question) VALUES (41, 'ana', 'home', 'Where?'), (42, 'ana', 'job', 'What?');
	INSERT INTO tasks (id, kind, bank, cause, attempts, gave_up_at, not_before, created_at, payload) VALUES
		(14, 'extract', 'ana', 'refused', 1, now() - interval '2 hours', now(), now() - interval '9 hours', NULL),
		(15, 'extract', 'ana', 'unavailable', 1, NULL, now() + interval '1 hour', now() - interval '1 hour', NULL),
		(16, 'extract', 'bob', 'unavailable', 1, NULL, now(), now() - interval '3 hours', NULL),
		(22, 'consolidate', 'ana', '', 0, NULL, now(), now(), NULL),
		(23, 'consolidate', 'ana', 'bad_output', 2, now(), now(), now(), NULL),
		(23, 'embed', 'ana', 'refused', 1, now(), now(), now(), NULL),
		(41, 'refresh', 'ana', 'bad_output', 4, now(), now(), now(), NULL),
		(51, 'webhook', 'bob', 'unavailable', 4, now(), now(), now(), '{"id": "outcome-51"}');
	INSERT INTO banks (bank) VALUES ('forgotten'), ('cy');
	UPDATE banks SET duplicate = 1 WHERE bank = 'ana';
	INSERT INTO operations (bank, kind, failed, lease_until, not_before, cause, fence) VALUES
		('ana', 'extract', false, NULL, now() + interval '1 hour', 'unavailable', 0),
		('ana', 'consolidate', false, now() + interval '1 hour', NULL, '', 9),
		('bob', 'extract', false, now() - interval '1 hour', NULL, 'over_budget', 8),
		('cy', 'embed', true, NULL, NULL, 'integrity', 0);
	INSERT INTO calls VALUES (1, 'ana', 'consolidate', 9, current_date, 10, 5, NULL), (2, 'bob', 'extract', 8, current_date, 7, 7, NULL);
	INSERT INTO usage SELECT (now() AT TIME ZONE 'UTC')::date - ago, bank, 'extract', result, 2, 100, 10, 0.25
	FROM unnest('{0,1}'::int[]) ago, unnest('{"",ana}'::text[]) bank, unnest('{ok,refused}'::text[]) result;
	INSERT INTO activity VALUES (date_trunc('minute', now()) - interval '30 minutes', 3, 4, 1, 50, 5)`

func open(t testing.TB, rows string) (Reader, *pgx.Conn) {
	t.Helper()
	url := testenv.MigratedDatabase(t, persistence.Open)
	store, err := persistence.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	if _, err := store.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	db, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close(context.Background()) })
	if _, err := db.Exec(t.Context(), rows); err != nil {
		t.Fatal(err)
	}
	return New(store), db
}

func same[T any](t *testing.T, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// lister checks a list's items by name, read whole and one to a page.
func lister[T any](t *testing.T, list func(context.Context, view.Filter) (view.List[T], error), name func(T) string) func(view.Filter, ...string) {
	return func(f view.Filter, want ...string) {
		t.Helper()
		for _, f.Limit = range []int{0, 1} {
			var got []string
			for f.After = nil; len(got) <= len(want); {
				page, err := list(t.Context(), f)
				if err == nil {
					f.After, err = view.ParseCursor(page.Next)
				}
				if err != nil || f.Limit == 1 && len(page.Items) > 1 {
					t.Fatalf("%+v: %d items, %v", f, len(page.Items), err)
				}
				for _, item := range page.Items {
					got = append(got, name(item))
				}
				if f.After == nil {
					break
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%+v:\n got %q\nwant %q", f, got, want)
			}
		}
	}
}

func TestStatusCountsTheFleetOrOneBank(t *testing.T) {
	t.Parallel()
	reader, db := open(t, scene)
	status := func(bank string) view.Status {
		s, err := reader.Status(t.Context(), bank)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	options := []cmp.Option{cmpopts.IgnoreFields(view.Status{}, "Time", "Usage"), cmpopts.EquateApprox(0.1, 0)}
	want := view.Status{
		Counts: view.Counts{
			Events:       view.EventCounts{Pending: 2, Ingested: 2, GaveUp: 1, Duplicate: 1, Rejected: 2},
			Facts:        view.FactCounts{Total: 3, Unconsolidated: 1, SetAside: 1},
			Observations: 1,
		},
		OldestPendingSeconds: 3 * 3600,
		Operations:           view.OperationCounts{Queued: 1, Running: 1, Waiting: 1, Failed: 1},
		Failed:               view.FailedCounts{Webhooks: 1, Refreshes: 1, Embeddings: 1},
		Model:                view.Model{State: "ok", DailyTokens: 20_000_000, CallsToday: 4, TokensToday: 220, CostToday: 0.5, CallsInFlight: 1, TokensReserved: 15},
	}
	same(t, status(""), want, options...)

	want.Bank, want.Events.Pending, want.OldestPendingSeconds, want.Failed.Webhooks = "ana", 1, 3600, 0
	want.Operations = view.OperationCounts{Running: 1, Waiting: 1}
	same(t, status("ana"), want, options...)
	same(t, status("nobody"), view.Status{Bank: "nobody", Model: view.Model{State: "ok", DailyTokens: 20_000_000}}, options...)
	same(t, status("bob").Model.State, "over_budget")

	for _, step := range [][2]string{
		{"misconfigured", `breaker = 'open', cause = 'misconfigured', last_error = 'bad key', next_probe = '2100-01-01Z'`},
		{"throttled", `throttled_until = now() + interval '1 hour'`},
		{"over_budget", `spent_until = now() + interval '1 hour'`},
		{"paused", `paused = true`},
	} {
		if _, err := db.Exec(t.Context(), "UPDATE fleet SET "+step[1]); err != nil {
			t.Fatal(err)
		}
		model := status("bob").Model
		same(t, []any{model.State, model.LastError, model.NextProbe.Year()}, []any{step[0], "bad key", 2100})
	}
}

func TestListsFilterAndPageWithoutGapsOrRepeats(t *testing.T) {
	t.Parallel()
	reader, _ := open(t, scene)
	anHourAgo, longAgo := time.Now().Add(-time.Hour), time.Unix(3, 0)

	events := lister(t, reader.ListEvents, func(e view.Event) string { return e.ID + " " + e.State })
	events(view.Filter{Bank: "ana"}, "done rejected", "again duplicate", "binary rejected", "retrying pending", "partly ingested", "done ingested")
	events(view.Filter{Bank: "ana", State: "pending"}, "retrying pending")
	events(view.Filter{Bank: "ana", State: "ingested"}, "partly ingested", "done ingested")
	events(view.Filter{Bank: "ana", State: "duplicate"}, "again duplicate")
	events(view.Filter{Bank: "ana", State: "gave_up"}, "partly ingested")
	events(view.Filter{Bank: "ana", State: "gave_up", Since: longAgo}, "partly ingested")
	events(view.Filter{Bank: "ana", State: "gave_up", Since: anHourAgo})
	events(view.Filter{Bank: "ana", State: "gave_up", Cause: "bad_output"})
	events(view.Filter{Bank: "ana", State: "rejected", Since: anHourAgo}, "done rejected")
	events(view.Filter{Bank: "ana", Since: longAgo}, "done rejected", "again duplicate", "binary rejected", "retrying pending")
	events(view.Filter{Bank: "ana", Cause: "refused"}, "partly ingested")
	events(view.Filter{Bank: "ana", Cause: "invalid_json"}, "binary rejected")
	events(view.Filter{Bank: "ana", Document: "diary"}, "done ingested")
	events(view.Filter{Bank: "nobody"})

	facts := lister(t, reader.ListFacts, func(f view.Fact) string { return fmt.Sprint(f.Text, " ", f.State, f.Observations, len(f.Sources)) })
	facts(view.Filter{Bank: "ana"}, "aside set_aside[] 1", "new unconsolidated[] 1", "cited consolidated[33 31] 2")
	facts(view.Filter{Bank: "ana", State: "set_aside"}, "aside set_aside[] 1")
	facts(view.Filter{Bank: "ana", State: "unconsolidated"}, "new unconsolidated[] 1")
	facts(view.Filter{Bank: "ana", State: "consolidated"}, "cited consolidated[33 31] 2")
	facts(view.Filter{Bank: "ana", Observation: 33}, "cited consolidated[33 31] 2")
	facts(view.Filter{Bank: "bob", Observation: 33})

	observations := lister(t, reader.ListObservations, func(o view.Observation) string { return o.Text + " " + o.State })
	observations(view.Filter{Bank: "ana"}, "Porto current")
	observations(view.Filter{Bank: "ana", State: "superseded"}, "Braga superseded", "Faro superseded")
	observations(view.Filter{Bank: "ana", State: "all"}, "Porto current", "Braga superseded", "Faro superseded")

	banks := lister(t, reader.ListBanks, func(b view.Bank) string { return b.Bank + " " + b.State })
	banks(view.Filter{}, "ana waiting", "bob queued", "cy failed")
	banks(view.Filter{State: "failed"}, "cy failed")
	banks(view.Filter{State: "gave_up"}, "ana waiting", "bob queued")
	banks(view.Filter{State: "rejected"}, "ana waiting")
	banks(view.Filter{State: "idle"})

	operations := lister(t, reader.ListOperations, func(o view.Operation) string { return fmt.Sprint(o.Bank, " ", o.State, " ", !o.Until.IsZero()) })
	operations(view.Filter{}, "ana running true", "ana waiting true", "bob queued false", "cy failed false")
	operations(view.Filter{Bank: "ana", Kind: "extract"}, "ana waiting true")
	operations(view.Filter{State: "failed", Cause: "integrity"}, "cy failed false")

	failures := lister(t, reader.ListFailures, func(f view.Failure) string { return f.Kind + " " + f.Subject })
	failures(view.Filter{}, "webhook outcome-51", "refresh home", "embed 23", "consolidate 23", "extract partly")
	failures(view.Filter{Bank: "ana", Cause: "refused", Since: anHourAgo}, "embed 23")
	failures(view.Filter{Until: anHourAgo}, "extract partly")
	failures(view.Filter{Kind: "webhook"}, "webhook outcome-51")

	models := lister(t, reader.ListMentalModels, func(m view.MentalModel) string { return m.Name + " " + m.State })
	models(view.Filter{}, "home failed", "job fresh")
	models(view.Filter{Bank: "bob"})

	usage := lister(t, reader.ListUsage, func(u view.Usage) string { return u.Bank + ":" + u.Result })
	usage(view.Filter{}, ":ok", ":refused", ":ok", ":refused")
	usage(view.Filter{EachBank: true, Since: time.Now()}, "ana:ok", "ana:refused")
	usage(view.Filter{Bank: "ana", Until: time.Now().Add(-24 * time.Hour)}, "ana:ok", "ana:refused")
}

func TestEventShowsItsContentAndWhatWasSkipped(t *testing.T) {
	t.Parallel()
	reader, _ := open(t, scene)
	for _, want := range []view.Event{
		{ID: "done", State: "ingested", Extraction: "ok", Content: "I live in Porto.", Role: "user", DocumentID: "diary"},
		{ID: "partly", State: "ingested", Extraction: "gave_up", Cause: "refused", Attempts: 1, Content: "one two three", Role: "user",
			Skipped: []view.Skipped{{Text: "two ", Cause: "refused"}}},
		{ID: "retrying", State: "pending", Cause: "unavailable", Attempts: 1, Content: "soon", Role: "user"},
		{ID: "binary", State: "rejected", Cause: "invalid_json", Error: "not JSON", Body: []byte("{\xff\x00")},
	} {
		got, err := reader.GetEvent(t.Context(), "ana", want.ID)
		if err != nil {
			t.Fatal(err)
		}
		same(t, got, want, cmpopts.IgnoreTypes(time.Time{}))
		same(t, !got.RetryAt.IsZero(), want.State == "pending")
	}
	if event, err := reader.GetEvent(t.Context(), "bob", "done"); err != nil || event.Cause != "" {
		t.Errorf("an event whose call is under way has the cause %q, %v", event.Cause, err)
	}
	if _, err := reader.GetEvent(t.Context(), "bob", "partly"); !errors.Is(err, persistence.ErrNotFound) {
		t.Errorf("another bank's event: %v", err)
	}
}

func TestObservationShowsItsSourcesAndWholeHistory(t *testing.T) {
	t.Parallel()
	reader, _ := open(t, scene)
	page, err := reader.ListObservations(t.Context(), view.Filter{Bank: "ana"})
	if err != nil {
		t.Fatal(err)
	}
	same(t, page.Items, []view.Observation{{
		ID: 33, Text: "Porto", State: "current", SourceCount: 1,
		Sources: []view.Evidence{{FactID: 21, Text: "cited", Events: []memory.Source{{EventID: "partly"}, {EventID: "done", DocumentID: "diary"}}}},
		History: []view.Predecessor{{ID: 32, Text: "Braga", SupersededBy: 33}, {ID: 31, Text: "Faro", SupersededBy: 32}},
	}}, cmpopts.IgnoreTypes(time.Time{}))
}

func TestActivityHasZerosForQuietStretches(t *testing.T) {
	t.Parallel()
	reader, _ := open(t, scene)
	for _, minutes := range []int{1, 20} {
		activity, err := reader.Activity(t.Context(), 60, minutes)
		if err != nil || len(activity) != 60 {
			t.Fatalf("%d stretches, %v", len(activity), err)
		}
		busy := slices.DeleteFunc(activity, func(a view.Activity) bool { return a.Calls == 0 })
		same(t, busy, []view.Activity{{Extracted: 3, Consolidated: 4, Calls: 1, InputTokens: 50, OutputTokens: 5}}, cmpopts.IgnoreTypes(time.Time{}))
	}
}

func TestLongItemsEndAPageEarly(t *testing.T) {
	t.Parallel()
	reader, _ := open(t, `INSERT INTO rejections (bank, origin, key, document, cause, detail, body, published)
		SELECT 'ana', n, n, '', '', '', convert_to(repeat('x', 1000000), 'UTF8'), 0 FROM generate_series(1, 6) n`)
	page, err := reader.ListEvents(t.Context(), view.Filter{Bank: "ana"})
	if err != nil || len(page.Items) >= 6 || page.Next == "" {
		t.Errorf("%d items, next %q, %v", len(page.Items), page.Next, err)
	}
	lister(t, reader.ListEvents, func(e view.Event) string { return e.ID })(view.Filter{Bank: "ana"}, "6", "5", "4", "3", "2", "1")
}

// BenchmarkStatus reads a fleet of a million facts in 10,000 banks. Half the
// facts are in one bank, and a tenth of the banks have events waiting.
func BenchmarkStatus(b *testing.B) {
	reader, _ := open(b, `
		INSERT INTO facts (id, bank, text, speaker, time, stated_at, sources, in_document, terms)
		SELECT n, CASE WHEN n > 500000 THEN 0 ELSE n % 10000 END, 'text', '', now(), now(), '{}', false, '' FROM generate_series(1, 1000000) n;
		INSERT INTO tasks (id, kind, bank) SELECT n, 'extract', n % 1000 FROM generate_series(1, 100000) n;
		INSERT INTO operations (bank, kind) SELECT DISTINCT bank, kind FROM tasks;
		ANALYZE`)
	for name, bank := range map[string]string{"fleet": "", "bank": "0"} {
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				if _, err := reader.Status(b.Context(), bank); err != nil {
					b.Fatal(err)
				}
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}

func TestAQueryCannotWrite(t *testing.T) {
	t.Parallel()
	reader, _ := open(t, scene)
	_, err := readViews[struct{}](t.Context(), reader, listing{"an id", `SELECT nextval('ids')`, nil})
	if err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("got %v", err)
	}
}
