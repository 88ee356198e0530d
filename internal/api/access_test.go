package api_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api"
	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
)

const token = "s3cret"

func bearer(secret string) []string { return []string{"Authorization", "Bearer " + secret} }

// key makes a key with the fleet's token. The scope is "tenant" or "bank".
func (c *caller) key(scope, name, access string) view.NewKey {
	c.t.Helper()
	return ask[view.NewKey](c, "POST /v1/keys", fmt.Sprintf(`{%q: %q, "access": %q}`, scope, name, access), bearer(token)...)
}

// forAcme fills a route's pattern with the names of the tenant acme.
var forAcme = strings.NewReplacer("{bank}", "acme.ana", "{tenant}", "acme", "{id}", "1", "{name}", "home").Replace

func namesAScope(pattern string) bool {
	return strings.Contains(pattern, "{bank}") || strings.Contains(pattern, "{tenant}")
}

func TestEveryRouteRefusesAForeignKey(t *testing.T) {
	c := start(t, token)
	strangers := []view.NewKey{
		c.key("tenant", "globex", "admin"), c.key("tenant", "acm", "admin"), c.key("tenant", "Acme", "admin"),
		c.key("bank", "acme", "admin"), c.key("bank", "acme.", "admin"), c.key("bank", "acme.an", "admin"), c.key("bank", "acme.ana.x", "admin"),
	}
	for pattern, need := range api.Needs() {
		line := forAcme(pattern)
		if need.Narrows && !namesAScope(pattern) {
			if !strings.HasPrefix(strings.Join(api.Routes()[pattern], " "), "tenant") {
				continue // It can't be asked about others. The tests below check what it gives.
			}
			line += "?tenant=acme"
		}
		for _, key := range strangers {
			c.expect(403, "forbidden", line, "", bearer(key.Secret)...)
		}
	}
	c.expect(403, "fleet's token", "GET /metrics", "", bearer(strangers[0].Secret)...)
}

func TestEveryRouteRefusesAKeyThatIsTooWeak(t *testing.T) {
	c := start(t, token)
	keys := map[auth.Access]view.NewKey{}
	for _, name := range auth.AccessNames() {
		keys[auth.ParseAccess(name)] = c.key("tenant", "acme", name)
	}
	for pattern, need := range api.Needs() {
		onlyReads := strings.HasPrefix(pattern, "GET ") || strings.HasSuffix(pattern, "/recall") ||
			strings.HasSuffix(pattern, "/context") || strings.HasSuffix(pattern, "/reflect")
		if need.Access == 0 || need.Access == auth.Read && !onlyReads {
			t.Errorf("%s needs %s access", pattern, need.Access)
		}
		for access, key := range keys {
			status, answer := c.send(forAcme(pattern), "", bearer(key.Secret)...)
			if admitted := access >= need.Access && (need.Narrows || namesAScope(pattern)); (status == 403) == admitted || status == 401 {
				t.Errorf("%s with %s access: %d %s", pattern, access, status, answer)
			}
		}
	}
	for _, line := range []string{"POST /v1/pause", "POST /v1/resume", "GET /v1/activity"} {
		c.expect(403, "fleet's token", line, "", bearer(keys[auth.Admin].Secret)...)
	}
	for _, line := range []string{"DELETE /v1/banks/acme.ana", "DELETE /v1/tenants/acme", "POST /v1/replay", "POST /v1/keys", "GET /v1/keys"} {
		c.expect(403, "needs admin access, and the key has write", line, "", bearer(keys[auth.Write].Secret)...)
	}
}

func TestARouteThatStatesNoNeedRefusesEvenTheFleet(t *testing.T) {
	t.Parallel()
	answer := httptest.NewRecorder()
	api.RouteWithNoNeed().ServeHTTP(answer, httptest.NewRequestWithContext(auth.WithCaller(t.Context(), auth.Fleet()), http.MethodGet, "/v1/new", nil))
	same(t, answer.Code, http.StatusForbidden)
}

func TestAKeyIsShownOnlyWhatIsItsOwn(t *testing.T) {
	c := start(t, token)
	banks := []string{"acme.ana", "acme.other", "acme-other.bob", "other.cy", "other"}
	for _, bank := range banks {
		for _, content := range []string{apitest.Refused, "I live in Porto.", apitest.Stuck} {
			c.Retain(bank, content)
			c.Settle()
		}
		c.Retain(bank, `{"id": "bad"}`)
		c.expect(200, "Where", "PUT /v1/banks/"+bank+"/mental-models/home", `{"question": "Where?"}`, bearer(token)...)
		c.key("bank", bank, "read")
	}
	c.Settle()
	tenant, bank := c.key("tenant", "acme", "admin"), c.key("bank", "acme.ana", "admin")
	same(t, []int64{tenant.Banks, bank.Banks}, []int64{2, 1})

	// The provider's words are those of apitest's model.
	operators := []string{"content_filter", "overloaded"}
	seenByFleet := map[string]bool{}
	for pattern := range api.Needs() {
		if !strings.HasPrefix(pattern, "GET ") {
			continue
		}
		for _, query := range []string{"", "?by=bank", "?by=tenant", "?by=model"} {
			line := forAcme(pattern) + query
			_, all := c.send(line, "", bearer(token)...)
			for key, foreign := range map[string][]string{tenant.Secret: {"acme-other", `"other`}, bank.Secret: {"other"}} {
				_, own := c.send(line, "", bearer(key)...)
				for _, word := range append(foreign, operators...) {
					seenByFleet[word] = seenByFleet[word] || bytes.Contains(all, []byte(word))
					if bytes.Contains(own, []byte(word)) {
						t.Errorf("%s shows a key %q: %s", line, word, own)
					}
				}
			}
		}
	}
	same(t, seenByFleet, map[string]bool{"content_filter": true, "overloaded": true, "acme-other": true, `"other`: true, "other": true})
	c.expect(200, `"cause":"no_content","error":"`, "GET /v1/banks/acme.ana/events/bad", "", bearer(bank.Secret)...)

	for key, n := range map[string]int64{tenant.Secret: 2, bank.Secret: 1} {
		s := ask[view.Status](c, "GET /v1/status", "", bearer(key)...)
		same(t, []int64{s.Events.Ingested, s.Events.Rejected, s.Operations.Waiting, s.Model.DailyTokens}, []int64{3 * n, n, n, 0})
		var calls int64
		for _, line := range ask[view.List[view.Usage]](c, "GET /v1/usage", "", bearer(key)...).Items {
			calls += line.Calls
		}
		want := c.Status("acme.ana").Model.CallsToday + (n-1)*c.Status("acme.other").Model.CallsToday
		same(t, []int64{calls, s.Model.CallsToday}, []int64{want, want})
		tenants := ask[view.List[view.Tenant]](c, "GET /v1/tenants", "", bearer(key)...).Items
		same(t, tenants, []view.Tenant{{Tenant: "acme", Banks: n, Counts: s.Counts, TokensToday: s.Model.TokensToday}})
		for _, list := range []string{"banks", "failures", "mental-models"} {
			same(t, len(ask[view.List[any]](c, "GET /v1/"+list, "", bearer(key)...).Items), int(n))
		}
		same(t, ask[view.Replayed](c, "POST /v1/replay", `{"dry_run": true}`, bearer(key)...).Total, int(n))
		same(t, ask[view.Woken](c, "POST /v1/wake", "", bearer(key)...).Woken, int(n))
		c.Settle()
	}
	same(t, len(ask[view.List[any]](c, "GET /v1/banks?tenant=acme", "", bearer(token)...).Items), 2)
	c.expect(400, "tenant's name is empty", "GET /v1/banks?tenant=", "", bearer(token)...)

	var tenants []string
	for next := ""; len(tenants) == 0 || next != ""; {
		page := ask[view.List[view.Tenant]](c, "GET /v1/tenants?limit=1&cursor="+next, "", bearer(token)...)
		tenants, next = append(tenants, page.Items[0].Tenant), page.Next
	}
	same(t, tenants, []string{"acme", "acme-other", "other"})
}

func TestNoKeyMakesOrRevokesAWiderOne(t *testing.T) {
	c := start(t, token)
	tenant, bank, other := c.key("tenant", "acme", "admin"), c.key("bank", "acme.ana", "admin"), c.key("tenant", "globex", "read")
	for _, wider := range []string{`"tenant": "globex"`, `"bank": "globex.bob"`, `"bank": "acme"`} {
		c.expect(403, "opens only", "POST /v1/keys", `{"access": "read", `+wider+`}`, bearer(tenant.Secret)...)
	}
	for _, wider := range []string{`"tenant": "acme"`, `"bank": "acme.bob"`} {
		c.expect(403, "opens only", "POST /v1/keys", `{"access": "read", `+wider+`}`, bearer(bank.Secret)...)
	}
	for body, mention := range map[string]string{
		`{"access": "read"}`: "exactly one", `{"tenant": "acme", "bank": "acme.ana", "access": "read"}`: "exactly one",
		`{"tenant": "acme"}`: "access must be", `{"tenant": "acme.ana", "access": "read"}`: "has a dot", `{"bank": "a\u0000", "access": "read"}`: "NUL",
	} {
		c.expect(400, mention, "POST /v1/keys", body, bearer(token)...)
	}
	c.expect(404, "not_found", "DELETE /v1/keys/"+other.ID, "", bearer(tenant.Secret)...)
	c.expect(404, "not_found", "DELETE /v1/keys/"+tenant.ID, "", bearer(bank.Secret)...)

	made := ask[view.NewKey](c, "POST /v1/keys", `{"bank": "acme.bob", "access": "write", "name": "app"}`, bearer(tenant.Secret)...)
	same(t, made.CreatedBy, tenant.ID)
	same(t, ask[view.List[view.Key]](c, "GET /v1/keys", "", bearer(tenant.Secret)...).Items, []view.Key{tenant.Key, bank.Key, made.Key})
	c.expect(202, "ids", "POST /v1/banks/acme.bob/retain", "I like tea.", bearer(made.Secret)...)
	c.expect(401, "unauthorized", "GET /v1/status", "", bearer(made.Secret+"A")...)
	c.expect(204, "", "DELETE /v1/keys/"+made.ID, "", bearer(tenant.Secret)...)
	c.expect(401, "revoked", "GET /v1/status", "", bearer(made.Secret)...)
}

func TestWithNoTokenAKeyIsStillHeldToItsScope(t *testing.T) {
	c := start(t, "")
	key := c.key("bank", "ana", "read")
	c.expect(200, "items", "GET /v1/banks/ana/recall", "", bearer(key.Secret)...)
	c.expect(403, "forbidden", "GET /v1/banks/bob/recall", "", bearer(key.Secret)...)
	c.expect(401, "unauthorized", "GET /v1/banks/bob/recall", "", bearer(key.Secret[:30])...)
	c.expect(204, "", "DELETE /v1/keys/"+key.ID, "")
	c.expect(401, "unauthorized", "GET /v1/banks/ana/recall", "", bearer(key.Secret)...)
}

func TestForgettingATenantCoversBanksThatAreNotStoredYet(t *testing.T) {
	c := start(t, token)
	for _, bank := range []string{"acme.ana", "acme.", "acme", "acme-x.bob"} {
		c.Retain(bank, "I live in Porto.")
	}
	c.Settle()
	key := c.key("tenant", "acme", "admin")

	// Intake can't store a bank's first event while another transaction is creating its row.
	release := c.Hold(`INSERT INTO banks (bank) VALUES ('acme.new')`)
	c.Retain("acme.new", "I live in Faro.")
	same(t, ask[view.Forgotten](c, "DELETE /v1/tenants/acme", "", bearer(key.Secret)...), view.Forgotten{Events: 2, Facts: 2, Observations: 2})
	same(t, ask[view.Status](c, "GET /v1/status", "", bearer(key.Secret)...).Backlog, 0)
	testenv.Eventually(t, "the fleet to see the backlog", func() bool { return ask[view.Status](c, "GET /v1/status", "", bearer(token)...).Backlog == 1 })
	release()
	c.Retain("acme.later", "I live in Braga.")
	c.Settle()

	var left []string
	for _, bank := range ask[view.List[view.Bank]](c, "GET /v1/banks", "", bearer(token)...).Items {
		left = append(left, bank.Bank)
	}
	same(t, left, []string{"acme", "acme-x.bob", "acme.later"})
}
