package dashboard_test

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/dashboard"
	"github.com/retaind/retaind/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// markup would run, and reverse the page, if anything took it for more than text.
const markup = "\"><script>document.title='ran'</script>\x1b[2J\u009b\u202e/.."

func retainMarkup(t *testing.T, rig *apitest.Rig) {
	t.Helper()
	body, err := json.Marshal(map[string]any{
		"id": markup, "content": "My motto is " + markup, "name": markup, "document_id": markup, "context": markup,
		"tags": []string{markup}, "metadata": map[string]string{"note": markup},
	})
	if err != nil {
		t.Fatal(err)
	}
	rig.Retain(markup, string(body))
	rig.Retain(markup, "{"+markup)
	rig.Settle()
}

type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

func fetch(t *testing.T, rig *apitest.Rig, method, path, form, cookie string) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, rig.URL+path, strings.NewReader(form))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Cookie", "retaind_session="+cookie)
	resp, err := rig.Transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{resp.StatusCode, resp.Header, resp.Cookies(), string(body)}
}

func TestEveryLinkLeadsToAPageOnWhichTextStaysText(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "")
	retainMarkup(t, rig)
	for _, bank := range []string{"..", "/"} {
		rig.Retain(bank, apitest.Refused)
		rig.Settle()
		rig.Retain(bank, apitest.Stuck)
		rig.Settle()
	}

	links, pageName := regexp.MustCompile(`(?:href|src)="([^"]*)"`), regexp.MustCompile(`<main id="(\w+)-page"`)
	queue := []string{"/", dashboard.BankURL(markup) + "?q=" + url.QueryEscape(markup)}
	seen, pages := map[string]bool{}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		got := fetch(t, rig, http.MethodGet, queue[0], "", "")
		if got.status != http.StatusOK || strings.Contains(got.body, "<script") || !strings.Contains(got.header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d\n%s", queue[0], got.status, got.body)
		}
		if strings.ContainsAny(got.body, "\x1b\u009b") {
			t.Errorf("%s has a raw terminal escape", queue[0])
		}
		if name := pageName.FindStringSubmatch(got.body); name != nil {
			pages[name[1]] = true
		}
		for _, match := range links.FindAllStringSubmatch(got.body, -1) {
			link := html.UnescapeString(match[1])
			if !strings.HasPrefix(link, "/") || strings.HasPrefix(link, "//") {
				t.Fatalf("%s leads away, to %s", queue[0], link)
			}
			if !seen[link] {
				seen[link], queue = true, append(queue, link)
			}
		}
	}
	for _, name := range []string{"overview", "banks", "operations", "failures", "replay", "bank", "context", "events", "event", "facts", "fact", "observation", "settings"} {
		if !pages[name] {
			t.Errorf("no link leads to the %s page", name)
		}
	}
	for path, want := range map[string]int{
		"/bank/@%00": 400, "/bank/@a?q=%FF": 400, "/replay?bank=": 400, "/banks?cursor=x": 400, "/bank/@a/event?id=x": 404, "/nothing": 404,
		"/bank/@a": 404, "/failures?bank=a": 404, "/bank/@../fact?id=x": 404, "/bank/@../observation?id=0": 404, "/bank/@../rejection": 404,
	} {
		if got := fetch(t, rig, http.MethodGet, path, "", ""); got.status != want {
			t.Errorf("%s: %d, want %d", path, got.status, want)
		}
	}
}

// signIn returns the value of the session's cookie.
func signIn(t *testing.T, rig *apitest.Rig, token string) string {
	t.Helper()
	got := fetch(t, rig, http.MethodPost, "/signin", "token="+token, "")
	if len(got.cookies) != 1 {
		t.Fatalf("signing in: %d, %v", got.status, got.header)
	}
	return got.cookies[0].Value
}

func TestSigningOutEndsThatSessionOnEveryWorker(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	peer := rig.Peer("s3cret")
	leaving, staying := signIn(t, peer, "s3cret"), signIn(t, peer, "s3cret")
	expect := func(cookie string, want int, workers ...*apitest.Rig) {
		t.Helper()
		for _, worker := range workers {
			if got := fetch(t, worker, http.MethodGet, "/banks", "", cookie); got.status != want {
				t.Errorf("got %d, want %d", got.status, want)
			}
		}
	}
	expect(leaving, http.StatusOK, rig, peer)
	fetch(t, rig, http.MethodPost, "/signout", "", leaving)
	expect(leaving, http.StatusUnauthorized, rig, peer)
	expect(staying, http.StatusOK, rig, peer)

	rig.Postgres.Cut()
	if got := fetch(t, rig, http.MethodPost, "/signout", "", staying); got.status != http.StatusServiceUnavailable || len(got.cookies) > 0 {
		t.Errorf("a sign-out that was not saved gives %d, with the cookies %v", got.status, got.cookies)
	}
	rig.Postgres.Restore()

	rig.Exec(`UPDATE sessions SET key_id = 'narrower'`)
	expect(staying, http.StatusUnauthorized, peer)
}

func TestOnlyALiveSessionOpensTheDashboard(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	expired, foreign := signIn(t, rig, "s3cret"), signIn(t, rig.Peer("other"), "other")
	rig.Exec(`UPDATE sessions SET expires_at = now() WHERE expires_at = (SELECT min(expires_at) FROM sessions)`)
	for _, cookie := range []string{"", "s3cret", expired, foreign} {
		for _, line := range []string{"GET /", "GET /bank/@ana", "POST /pause"} {
			method, path, _ := strings.Cut(line, " ")
			if got := fetch(t, rig, method, path, "", cookie); got.status != http.StatusUnauthorized {
				t.Errorf("%s with the cookie %q: %d", line, cookie, got.status)
			}
		}
	}
	if got := fetch(t, rig, http.MethodPost, "/signin", "token=guess", ""); got.status != http.StatusUnauthorized || len(got.cookies) > 0 {
		t.Errorf("a wrong token: %d, cookies %v", got.status, got.cookies)
	}

	for next, want := range map[string]string{
		"/banks?state=failed": "/banks?state=failed", "//other.example": "/", `/\other.example`: "/", `/a/../\other.example`: "/", "https://other.example": "/",
		"": "/", "/nothing": "/", "/signin": "/", "/signout": "/", "/pause": "/", "/v1/status": "/", "/%zz": "/", "/bank/@a%2Fb": "/bank/@a%2Fb",
	} {
		got := fetch(t, rig, http.MethodPost, "/signin?next="+url.QueryEscape(next), "token=s3cret", "")
		if got.header.Get("Location") != want || len(got.cookies) != 1 {
			t.Fatalf("signing in for %q: %v", next, got.header)
		}
		cookie := got.cookies[0]
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, "s3cret") {
			t.Errorf("the cookie is %v", cookie)
		}
		if page, api := fetch(t, rig, http.MethodGet, "/", "", cookie.Value), fetch(t, rig, http.MethodGet, "/v1/status", "", cookie.Value); page.status != 200 || api.status != 401 {
			t.Errorf("with a session, the dashboard gives %d and the API %d", page.status, api.status)
		}
	}
}

func TestAnUntidyAddressLeadsToItsPageButNeverIntoTheAPI(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "")
	for path, want := range map[string]string{
		"/banks/?state=held": "/banks?state=held", "/bank/@a%2Fb/events/": "/bank/@a%2Fb/events", "//banks//": "/banks", "/signin": "/",
		"/v1/status/": "", "//v1/status": "", "/v1/": "", "/v1/..": "",
	} {
		got := fetch(t, rig, http.MethodGet, path, "", "")
		if got.header.Get("Location") != want || want == "" && got.status != http.StatusNotFound {
			t.Errorf("%s: %d to %q, want %q", path, got.status, got.header.Get("Location"), want)
		}
	}
}

func TestABankThatWaitsToBatchCanBeFlushed(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "")
	rig.Retain("ana", "I like tea.")
	rig.Settle()
	rig.Exec(`INSERT INTO operations (bank, kind, batch_until, batched, sweep_at)
		VALUES ('ana', 'consolidate', now() + interval '1 hour', 1, now() + interval '2 hours')`)
	for _, path := range []string{"/bank/@ana", "/operations?state=batching"} {
		if got := fetch(t, rig, http.MethodGet, path, "", ""); !strings.Contains(got.body, `action="/flush?bank=ana"`) {
			t.Errorf("%s has no button:\n%s", path, got.body)
		}
	}
	for path, want := range map[string]int{"/flush?bank=ana": http.StatusSeeOther, "/flush": http.StatusBadRequest} {
		if got := fetch(t, rig, http.MethodPost, path, "", ""); got.status != want {
			t.Errorf("%s: %d, want %d", path, got.status, want)
		}
	}
	if n := rig.Status("ana").Operations.Batching; n != 0 {
		t.Errorf("%d operations still wait", n)
	}
}
