//go:build integration

package dashboard_test

import (
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/testenv"
)

// retain sends each body in a round of its own, so that a failure has one cause.
func (b *tab) retain(bank string, bodies ...string) {
	b.t.Helper()
	for _, body := range bodies {
		b.Retain(bank, body)
		b.Settle()
	}
}

func TestWorkThatIsNotMovingShowsWithItsCause(t *testing.T) {
	b := openTab(t, "")
	b.Exec(`UPDATE providers SET breaker = 'open', cause = 'unavailable', last_error = 'connection refused', next_probe = now() + interval '1 hour'`)
	b.Retain("ana", "I live in Porto.")
	// The worker may claim the work once before it learns of the outage.
	testenv.Eventually(t, "the work to be held", func() bool {
		b.visit("/")
		return b.has("button.wake") && b.Status("ana").Operations.Queued == 1
	})
	for _, path := range []string{"/", "/operations?state=held", "/bank/@ana"} {
		b.visit(path)
		b.see("main table", "extract", "held", "unavailable", "connection refused", "Wake")
	}
	b.see("#waiting", "1 held · 0 queued")
	b.follow("#pause")
	b.see("#waiting table", "held", "paused", "when resumed")
	if b.has("button.wake") {
		t.Error("paused work offers a wake, which would do nothing")
	}
	b.follow("#resume")
	b.visit("/banks")
	b.see("table", "held")
	b.visit("/")
	b.follow("button.wake")
	testenv.Eventually(t, "the wake to end the outage", func() bool { return b.Status("ana").Observations == 1 })

	b.visit("/")
	if b.has(".alert") {
		t.Error("a healthy fleet has an alert")
	}
	b.Exec(`INSERT INTO banks (bank) VALUES ('spender');
		INSERT INTO operations (bank, kind, not_before, cause) SELECT 'spender', kind, now() + interval '1 hour', 'over_budget'
		FROM unnest('{extract,consolidate}'::text[]) kind`)
	b.visit("/")
	b.see("#over-budget", "spender has spent its tokens for today")
	b.follow("#over-budget a")
	b.see(".alert", "spender has spent")
	if b.visit("/bank/@ana"); b.has(".alert") {
		t.Error("a bank's page warns of another bank's budget")
	}
}

func TestAnOpenPageOutlastsAnOutageOfPostgres(t *testing.T) {
	b := openTab(t, "s3cret")
	b.visit("/?range=day")
	b.signIn("s3cret")
	if !b.has("meta[http-equiv=refresh]") {
		t.Fatal("the overview does not reload")
	}
	b.Postgres.Cut()
	b.visit("/?range=day") // as its own reload would
	b.see("main", "Postgres", "tries again")
	b.Postgres.Restore()
	testenv.Eventually(t, "the overview to come back", func() bool {
		// This fails while the page is loading.
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.querySelector("#model") != null && location.search == "?range=day"`))
		return err == nil && shown
	})
}

func TestEachItemLinksToWhatItCameFromAndWhatCameOfIt(t *testing.T) {
	b := openTab(t, "")
	b.retain("ana",
		`{"id": "m-1", "name": "Ana", "content": "I live in Porto.", "timestamp": "2025-01-01"}`,
		`{"id": "m-2", "name": "Ana", "content": "I live in Lisbon.", "timestamp": "2026-05-30"}`,
		`{"id": "m-1", "content": "The first impostor."}`, `{"id": "m-1", "content": "The second impostor."}`,
		refusedAlone("bad-1"), refusedAlone("bad-2"),
		`{"id": "m-3", "content": "`+apitest.Stuck+`"}`)
	b.Exec(`UPDATE tasks SET gave_up_at = now(), cause = 'bad_output' WHERE kind = 'consolidate'`)

	b.visit("/bank/@ana/events?state=rejected")
	b.follow("tbody tr:last-child .chip")
	b.see("dl", "id conflict", "The first impostor.")
	b.follow("#holder")
	b.see("#content", "I live in Porto.")
	b.see("#observations", "Porto", "superseded")
	b.look("event-lineage")
	b.follow("#facts .item")
	b.see("#sources", "m-1")
	b.follow("#observations .item")
	b.follow("#successor a")
	b.see("#content", "Lisbon")
	b.see("#facts", "m-2")
	b.look("observation")

	b.visit("/bank/@ana")
	b.do(chromedp.Click(chromedp.CSS("summary")))
	b.follow(".history a")
	b.see("#content", "Porto")
	b.visit("/bank/@ana?q=Lisbon")
	b.follow(".recalled .item")
	b.see("#content", "Lisbon")

	for _, start := range [][2]string{{"/", ".subject a"}, {"/bank/@ana", "#facts .item"}} {
		b.visit(start[0])
		b.follow("#set-aside")
		b.see(start[1], apitest.Stuck)
		b.follow(start[1])
		b.see("main", "set aside", "bad output", apitest.Stuck)
		b.see("#sources", "m-3")
	}

	b.Relent()
	b.visit("/failures?kind=extract")
	b.look("failures")
	b.follow(".subject a")
	b.see("h1", "bad-2")
	b.follow("#replay")
	b.see("main", "Replay 1 task?", "bad-2")
	b.follow("#confirm")
	b.see(".notice", "Reopened 1 task.")
	b.visit("/bank/@ana/events?state=gave_up")
	if b.see("table", "bad-1"); b.has("tbody tr + tr") {
		t.Error("the event that was replayed is still given up")
	}
}

func TestAReplayReopensNoMoreThanWasConfirmed(t *testing.T) {
	b := openTab(t, "")
	b.retain("ana", apitest.Refused)
	b.visit("/replay")
	b.see("h1", "Replay 1 task?")
	b.retain("rui", apitest.Refused)
	b.follow("#confirm")
	b.see(".notice", "Reopened 1 task.")
	b.Settle()

	// This is how a task looks that was given up during the count, and committed after it.
	b.visit("/replay")
	b.see("h1", "Replay 2 tasks?")
	b.retain("mei", apitest.Refused)
	b.Exec(`UPDATE tasks SET gave_up_at = gave_up_at - interval '1 hour' WHERE bank = 'mei'`)
	b.Relent()
	b.follow("#confirm")
	b.see("main", "nothing was replayed")
	if n := b.Status("").Events.GaveUp; n != 3 {
		t.Errorf("%d events are still given up, want 3", n)
	}
}

func TestBanksAreFoundByPartOfTheirNameAndEveryPageFitsAPhone(t *testing.T) {
	b := openTab(t, "")
	scene, err := os.ReadFile("testdata/outage.sql")
	if err != nil {
		t.Fatal(err)
	}
	const long = "an-organisation-with-a-long-name.and-a-user-whose-name-is-longer-still"
	b.retain(long, `{"id": "`+long+`", "content": "I live in Porto."}`, refusedAlone("bad"))
	b.Exec("DELETE FROM usage; DELETE FROM activity;\n" + string(scene))
	b.do(chromedp.EmulateViewport(360, 800))

	for _, c := range [][3]string{{"ZHANG", "table", "John Zhang"}, {"%", ".empty", "no such bank"}, {"support/acme", ".title", "support/acme"}} {
		b.visit("/banks/")
		b.do(chromedp.SendKeys(chromedp.CSS("[name=name]"), c[0]))
		b.follow("#find")
		b.see(c[1], c[2])
	}
	b.visit("/bank/@research")
	b.see("main", "no such bank")
	b.follow("#similar a")
	b.see("h1", "research-agent")

	const bank = "/bank/@" + long
	for name, path := range map[string]string{
		"overview": "/", "banks": "/banks", "operations": "/operations", "failures": "/failures", "bank": bank, "search": bank + "?q=Porto",
		"events": bank + "/events", "facts": bank + "/facts", "event": bank + "/event?id=" + long, "settings": "/settings?bank=" + long,
	} {
		b.visit(path)
		b.see("nav", "Overview")
		b.look("phone-" + name)
	}
}
