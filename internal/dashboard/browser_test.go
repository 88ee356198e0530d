//go:build integration

package dashboard_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/dashboard"
	"github.com/retaind/retaind/internal/view"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this `directory`; overview.png is docs/dashboard.png")

// A tab is headless Chromium, found on PATH.
type tab struct {
	*apitest.Rig
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, token string) *tab {
	t.Helper()
	t.Parallel()
	rig := apitest.Start(t, token)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &tab{rig, t, ctx}
	b.do(chromedp.EmulateViewport(1240, 900))
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *tab) do(action chromedp.Action[chromedp.Void]) { b.t.Helper(); run(b, action) }

func (b *tab) visit(path string) { b.t.Helper(); b.do(chromedp.Navigate(b.URL + path)) }

// follow clicks, and waits for the page that it leads to.
func (b *tab) follow(selector string) {
	b.t.Helper()
	if !b.has(selector) {
		b.t.Fatalf("the page has no %s", selector) // A click would wait for it to appear.
	}
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector))); err != nil {
		b.t.Fatalf("follow %s: %v", selector, err)
	}
}

func (b *tab) has(selector string) bool {
	b.t.Helper()
	return run(b, chromedp.Evaluate[bool](`document.querySelector("`+selector+`") != null`))
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("[name=token]"), token))
	b.follow("#signin")
}

func (b *tab) see(selector string, wanted ...string) {
	b.t.Helper()
	text := run(b, chromedp.Evaluate[string](`document.querySelector("`+selector+`")?.innerText ?? ""`))
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			b.t.Fatalf("%s does not show %q, but:\n%s", selector, want, text)
		}
	}
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	}))
}

// look checks that the page fits its window, and saves it if asked to.
func (b *tab) look(name string) {
	b.t.Helper()
	if run(b, chromedp.Evaluate[bool](`document.documentElement.scrollWidth > innerWidth`)) {
		b.t.Errorf("%s is wider than its window", name)
	}
	if run(b, chromedp.Evaluate[bool](`[...document.querySelectorAll(".panel")].some(p => p.scrollWidth > p.clientWidth)`)) {
		b.t.Errorf("%s has a panel that hides some of its content", name)
	}
	if *screenshots != "" {
		if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600); err != nil {
			b.t.Error(err)
		}
	}
}

// refusedAlone is an event that is given up at once. It has a document of its own, because
// one that is refused beside earlier turns first gets a retry without them.
func refusedAlone(id string) string {
	return `{"id": "` + id + `", "document_id": "` + id + `", "content": "` + apitest.Refused + `"}`
}

func TestOperatorFindsWhyABankIsStuckAndClearsIt(t *testing.T) {
	b := openTab(t, "s3cret")
	const bank = ".."
	for _, body := range []string{
		`{"id": "m-1", "name": "Ana", "content": "I live in Porto. I work as a nurse.", "timestamp": "2025-01-01"}`,
		`{"id": "m-2", "name": "Ana", "content": "I live in Lisbon.", "timestamp": "2026-05-30"}`,
		refusedAlone("m-3"), apitest.Stuck,
	} {
		b.Retain(bank, body)
		b.Settle()
	}

	b.visit("/")
	b.look("signin")
	b.signIn("s3cret")
	b.see("#waiting", "consolidate", "503 upstream overloaded")
	b.follow("#waiting a.name")
	b.see("#given-up", "refused", "400 content_filter")
	b.do(chromedp.Click(chromedp.CSS("summary")))
	b.see("details[open]", "Lisbon", "m-2", "Porto")
	b.look("bank")

	b.Relent()
	b.follow("button.wake")
	b.see(".notice", "Woke 1 operation.")
	b.follow("a.replay")
	b.see("h1", "Replay 1 task?")
	b.look("replay")
	b.follow("#confirm")
	b.see(".notice", "Reopened 1 task.")
	b.Settle()
	if s := b.Status(bank); s.Events != (view.EventCounts{Ingested: 4}) || s.Facts.Unconsolidated != 0 {
		t.Errorf("the bank is still stuck: %+v", s.Counts)
	}

	b.do(chromedp.SendKeys(chromedp.CSS("[name=q]"), "donkey"))
	b.follow("#search")
	b.look("search")
	b.follow(".recalled .chip")
	b.see("#content", apitest.Stuck)
	b.follow("#pause")
	b.see("#model", "paused")
	b.follow("#resume")
	b.see("#model .figure", "ok")
	b.follow("#signout")
	b.see("h1", "Sign in")
}

func TestMarkupShowsAsTextInABrowser(t *testing.T) {
	b := openTab(t, "")
	retainMarkup(t, b.Rig)
	const shown = `"><script>document.title='ran'</script>`
	b.visit("/banks")
	b.follow("a.name")
	b.see("h1", shown+`\x1b[2J\u009b\u202e/..`)
	b.see("#memory", shown)
	b.visit(dashboard.BankURL(markup) + "/events?state=ingested")
	b.follow(".chip")
	b.see("#content", shown)
	b.look("event")
	if run(b, chromedp.Evaluate[int](`document.scripts.length`)) != 0 {
		t.Error("the page has a script")
	}
}

func TestOverviewExplainsAnOutageAtAGlance(t *testing.T) {
	b := openTab(t, "")
	scene, err := os.ReadFile("testdata/outage.sql")
	if err != nil {
		t.Fatal(err)
	}
	b.Exec(string(scene))
	b.prefer("light")
	b.visit("/")
	b.see(".alert", "The model is unavailable", "next probe", "503 Service Unavailable")
	b.see("#pending", "312")
	b.see("#today", "$4.28", "7.44M of 20M tokens")
	b.see("#waiting", "research-agent", "502 Bad Gateway")
	b.see("#given-up", "bad output", "the answer is not JSON")
	if drawn := run(b, chromedp.Evaluate[int](`[...document.querySelectorAll(".plot rect")].filter(r => r.getBBox().height > 0).length`)); drawn < 200 {
		t.Errorf("the plots show %d bars", drawn)
	}
	b.look("overview")

	const background = `getComputedStyle(document.body).backgroundColor`
	light := run(b, chromedp.Evaluate[string](background))
	b.prefer("dark")
	if dark := run(b, chromedp.Evaluate[string](background)); dark == light {
		t.Errorf("the background is %s in the dark too", dark)
	}
	b.visit("/?range=day")
	b.look("dark")
	b.visit("/banks")
	b.look("banks")
	b.do(chromedp.EmulateViewport(390, 800))
	b.visit("/")
	b.look("phone")
}
