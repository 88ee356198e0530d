package dashboard_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/dashboard"
)

var shownKey = regexp.MustCompile(`rtd_([a-z2-7]+)_\w+`)

func TestAKeysSessionSeesAndDoesOnlyWhatIsItsOwn(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	for _, bank := range []string{"acme.ana", "globex.anabel"} {
		for _, body := range []string{apitest.Refused, apitest.Stuck} {
			rig.Retain(bank, body)
			rig.Settle()
		}
	}
	fleet := signIn(t, rig, "s3cret")
	session := func(form string) (cookie, id string) {
		key := shownKey.FindStringSubmatch(fetch(t, rig, http.MethodPost, "/keys", form, fleet).body)
		return signIn(t, rig, key[0]), key[1]
	}
	admin, id := session("opens=acme&access=admin")
	reader, _ := session("level=bank&opens=acme.ana&access=read")
	_, foreign := session("opens=globex&access=read")
	expect := func(status int, cookie, method, path, form string) {
		t.Helper()
		if got := fetch(t, rig, method, path, form, cookie); got.status != status {
			t.Errorf("%s %s %s: got %d, want %d", method, path, form, got.status, status)
		}
	}

	for _, pattern := range dashboard.Patterns() {
		method, path, _ := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
		other, own := strings.Replace(path, "{bank}", "@globex.anabel", 1), strings.Replace(path, "{bank}", "@acme.ana", 1)
		expect(http.StatusForbidden, admin, method, other+"?bank=globex.anabel", "")
		expect(http.StatusForbidden, admin, method, other+"?tenant=globex", "")
		if method == http.MethodPost {
			expect(http.StatusForbidden, reader, method, own+"?bank=acme.ana", "")
			continue
		}
		for _, cookie := range []string{admin, reader} {
			for _, path := range []string{own, own + "?by=bank"} {
				got := fetch(t, rig, method, path, "", cookie)
				for _, word := range []string{"globex", "content_filter", "overloaded", "Pause fleet"} {
					if strings.Contains(got.body, word) || got.status >= 500 {
						t.Errorf("%s gives a key %d, or shows it %q", path, got.status, word)
					}
				}
			}
		}
	}
	if body := fetch(t, rig, http.MethodGet, "/", "", fleet).body; !strings.Contains(body, "globex") || !strings.Contains(body, "content_filter") {
		t.Error("the fleet's overview lacks what a key's must not show")
	}
	if to := fetch(t, rig, http.MethodGet, "/open?name=globex.anabel", "", admin).header.Get("Location"); !strings.HasPrefix(to, "/banks?") {
		t.Errorf("a search for another's bank leads to %s, and so tells that it exists", to)
	}
	for _, path := range []string{"/pause", "/pause?bank=acme.ana", "/resume?tenant=acme"} {
		expect(http.StatusForbidden, admin, http.MethodPost, path, "")
	}
	expect(http.StatusForbidden, admin, http.MethodPost, "/keys", "opens=globex&access=read")
	expect(http.StatusNotFound, admin, http.MethodPost, "/keys/revoke?id="+foreign, "")
	for _, path := range []string{"/wake", "/replay"} {
		if to := fetch(t, rig, http.MethodPost, path, "", admin).header.Get("Location"); !strings.Contains(to, "n=1&") {
			t.Errorf("%s leads to %s, and should have touched only acme's one", path, to)
		}
	}
	expect(http.StatusSeeOther, fleet, http.MethodPost, "/keys/revoke?id="+id, "")
	expect(http.StatusUnauthorized, admin, http.MethodGet, "/", "")
	expect(http.StatusOK, reader, http.MethodGet, "/", "")
}
