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
		if method == http.MethodPost && !strings.HasSuffix(path, "/reflect") { // a question only reads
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

// apiTwins gives, for each page and button, a form to send it, and a call of the API that
// takes the same access. Both are asked about the bank acme.ana.
var apiTwins = map[string][][2]string{
	"GET /{$}":                     {{"", "GET BANK"}},
	"GET /banks":                   {{"", "GET BANK"}},
	"GET /tenants":                 {{"", "GET BANK"}},
	"GET /open":                    {{"", "GET BANK"}},
	"GET /bank/{bank}":             {{"", "GET BANK/observations"}},
	"GET /failures":                {{"", "GET BANK/failures"}},
	"GET /operations":              {{"", "GET BANK/operations"}},
	"GET /spend":                   {{"", "GET BANK/usage"}},
	"GET /settings":                {{"", "GET BANK/settings"}},
	"GET /bank/{bank}/context":     {{"", "GET BANK/context"}},
	"POST /bank/{bank}/reflect":    {{"question=tea", `POST BANK/reflect {"q":"tea"}`}},
	"GET /bank/{bank}/events":      {{"", "GET BANK/events"}},
	"GET /bank/{bank}/event":       {{"", "GET BANK/events/0"}},
	"GET /bank/{bank}/rejection":   {{"", "GET BANK/events/0"}},
	"GET /bank/{bank}/facts":       {{"", "GET BANK/facts"}},
	"GET /bank/{bank}/fact":        {{"", "GET BANK/facts/0"}},
	"GET /bank/{bank}/observation": {{"", "GET BANK/observations/0"}},
	"GET /replay":                  {{"", `POST BANK/replay {"dry_run":true}`}},
	"POST /replay":                 {{"", "POST BANK/replay"}},
	"POST /wake":                   {{"", "POST BANK/wake"}},
	"POST /flush":                  {{"", "POST BANK/flush"}},
	"POST /delete":                 {{"", "DELETE BANK/facts/0"}},
	"POST /correct":                {{"text=x", `PATCH BANK/facts/0 {"text":"x"}`}},
	"POST /pause":                  {{"", "POST /v1/pause"}},
	"POST /resume":                 {{"", "POST /v1/resume"}},
	"GET /keys":                    {{"", `POST /v1/keys {"bank":"acme.ana","access":"read"}`}},
	"POST /keys/revoke":            {{"", `POST /v1/keys {"bank":"acme.ana","access":"read"}`}},
	"POST /keys": {
		{"level=bank&opens=acme.ana&access=admin", `POST /v1/keys {"bank":"acme.ana","access":"admin"}`},
		{"opens=acme&access=read", `POST /v1/keys {"tenant":"acme","access":"read"}`},
	},
	"POST /settings": {
		{"name=instructions&value=x", `PATCH BANK/settings {"instructions":"x"}`},
		{"name=daily_tokens&value=0", `PATCH BANK/settings {"daily_tokens":0}`},
		{"name=daily_tokens&clear=", `PATCH BANK/settings {"daily_tokens":null}`},
	},
}

func TestEveryPageAndButtonRefusesTheKeysThatTheAPIRefuses(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	rig.Retain("acme.ana", "I like tea.")
	rig.Settle()
	fleet := signIn(t, rig, "s3cret")
	for _, holder := range []string{
		"opens=acme&access=read", "opens=acme&access=write", "opens=acme&access=admin",
		"level=bank&opens=acme.ana&access=admin", "level=bank&opens=acme.bob&access=admin", "opens=globex&access=admin",
	} {
		key := shownKey.FindString(fetch(t, rig, http.MethodPost, "/keys", holder, fleet).body)
		cookie := signIn(t, rig, key)
		for _, pattern := range dashboard.Patterns() {
			if len(apiTwins[pattern]) == 0 {
				t.Fatalf("add %s to apiTwins", pattern)
			}
			method, path, _ := strings.Cut(strings.NewReplacer("{$}", "", "{bank}", "@acme.ana").Replace(pattern), " ")
			for _, twin := range apiTwins[pattern] {
				page, api := fetch(t, rig, method, path+"?bank=acme.ana&type=fact&id=0", twin[0], cookie).status, callAPI(t, rig, key, twin[1])
				if (page == http.StatusForbidden) != (api == http.StatusForbidden) || max(page, api) > http.StatusNotFound {
					t.Errorf("for the key %s, %s %s gives %d, and %s gives %d", holder, pattern, twin[0], page, twin[1], api)
				}
			}
		}
	}
}

// callAPI returns the status of a call that is written as in apiTwins.
func callAPI(t *testing.T, rig *apitest.Rig, key, call string) int {
	t.Helper()
	parts := append(strings.Fields(strings.Replace(call, "BANK", "/v1/banks/acme.ana", 1)), "")
	req, err := http.NewRequestWithContext(t.Context(), parts[0], rig.URL+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := rig.Transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}
