package dashboard_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/testenv"
)

var tags = regexp.MustCompile(`<[^>]*>`)

// shown is the text of a page, on one line.
func shown(page answer) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(page.body, ""))), " ")
}

func TestSettingsShowWhereTheyComeFromAndWhatTheyHold(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	fleet := signIn(t, rig, "s3cret")
	post := func(status int, cookie, query, form string) {
		t.Helper()
		if got := fetch(t, rig, http.MethodPost, "/settings?"+query, form, cookie); got.status != status {
			t.Fatalf("%s with %.80s: got %d, want %d: %s", query, form, got.status, status, shown(got))
		}
	}
	// see takes what the page must show, and after a "!" what it must not.
	see := func(cookie, path string, wanted ...string) {
		t.Helper()
		text := shown(fetch(t, rig, http.MethodGet, path, "", cookie))
		for _, want := range wanted {
			if part, absent := strings.CutPrefix(want, "!"); strings.Contains(text, part) == absent {
				t.Errorf("%s: want %q in: %s", path, want, text)
			}
		}
	}
	const saved = http.StatusSeeOther
	post(saved, fleet, "", "name=instructions&value=The+operator's+own.")
	post(saved, fleet, "", "name=daily_tokens&value=987654")
	post(saved, fleet, "tenant=acme", "name=daily_tokens&value=1")
	post(saved, fleet, "bank=acme.ana", "name=daily_tokens&value=5000")
	post(saved, fleet, "bank=solo", "name=daily_tokens&value=1")
	post(http.StatusBadRequest, fleet, "", "name=keep_for&value=3+months")
	post(http.StatusBadRequest, fleet, "", "name=colour&clear=")
	see(fleet, "/settings?bank=acme.ana", "1 from the tenant Set to 5000 here", "The operator's own. from the fleet", "for ever default")

	acme := signIn(t, rig, shownKey.FindString(fetch(t, rig, http.MethodPost, "/keys", "opens=acme&access=admin", fleet).body))
	see(acme, "/settings", "the tenant acme", "Only whoever gave you the key", "set by the operator", "!operator's own", "!987654", "!The fleet's settings")
	for _, form := range []string{"name=daily_tokens&value=0", "name=daily_tokens&clear="} {
		post(http.StatusForbidden, acme, "", form)
		post(http.StatusForbidden, acme, "tenant=acme", form)
	}
	post(saved, acme, "", "name=instructions&value="+url.QueryEscape(strings.Repeat("a\r\n", 2000))) // 4,000 bytes as typed
	see(fleet, "/settings", "The operator's own. from the fleet")

	// The rig's model is free, so the day starts with some tokens spent.
	rig.Exec(`INSERT INTO tenant_usage VALUES ('acme', (now() AT TIME ZONE 'UTC')::date, 9);
		INSERT INTO usage VALUES ((now() AT TIME ZONE 'UTC')::date, 'solo', 'extract', 'ok', 1, 9, 0, 0)`)
	for _, bank := range []string{"acme.ana", "acme.bob", "solo"} {
		rig.Retain(bank, "I like tea.")
	}
	testenv.Eventually(t, "the budgets to hold the work", func() bool { return rig.Status("").Operations.Waiting == 3 })
	see(fleet, "/", "The tenant acme has spent its tokens", "raise the tenant's daily_tokens", "solo has spent its tokens", "!acme.ana has", "!RETAIND_BANK")
	see(fleet, "/bank/@acme.bob", "The tenant acme has spent its tokens", "!solo", "!Today's tokens are spent")
	see(acme, "/", "The tenant acme has spent its tokens", "!solo")

	post(saved, fleet, "tenant=acme", "name=daily_tokens&clear=")
	testenv.Eventually(t, "the work to go on", func() bool { return rig.Status("acme.bob").Observations == 1 })
	post(saved, fleet, "tenant=acme", "name=paused&value=true")
	rig.Retain("acme.bob", "I like rain.")
	testenv.Eventually(t, "the pause to hold the work", func() bool { return rig.Status("acme.bob").Operations.Waiting == 1 })
	see(fleet, "/bank/@acme.bob", "The tenant is paused", "when resumed", "Pause fleet", "!Wake", "!has spent")

	overview := fetch(t, rig, http.MethodGet, "/?tenant=acme", "", fleet).body
	for _, list := range regexp.MustCompile(`href="/(banks|failures|operations)[^"]*"`).FindAllString(overview, -1) {
		if !strings.Contains(list, "tenant=acme") {
			t.Errorf("a tenant's overview has %s, which lists the whole fleet", list)
		}
	}
}
