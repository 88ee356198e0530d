package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// newest is the path, below the bank's, of the first item of a list.
func (c *caller) newest(bank, list string, header ...string) string {
	c.t.Helper()
	return fmt.Sprint(list, "/", ask[view.List[struct{ ID int64 }]](c, "GET "+bank+"/"+list, "", header...).Items[0].ID)
}

// useEveryDataRight does so on a copy of the bank that the contract's test has made.
func (c *caller) useEveryDataRight(original string) {
	c.t.Helper()
	const bank = "/v1/banks/copy"
	c.Settle()
	_, file := c.send("GET "+original+"/export", "")
	c.expect(200, `"repeated":false`, "POST "+bank+"/import", string(file))
	c.expect(200, `"started":false,"running":false,"events":4`, "POST "+bank+"/rebuild", `{"dry_run": true}`)
	c.expect(200, `"observations":1`, "DELETE "+bank+"/"+c.newest(bank, "observations"), "")
	c.Settle()
	c.expect(200, "I live in Faro.", "PATCH "+bank+"/"+c.newest(bank, "facts"), `{"text": "I live in Faro."}`)
	c.expect(200, `"facts":1`, "DELETE "+bank+"/"+c.newest(bank, "facts"), "")
	c.expect(200, `"events":1`, "DELETE "+bank+"/events/m-1", "")
	c.expect(200, `"started":true`, "POST "+bank+"/rebuild", "")
}

func TestAChangeToAnItemSaysWhyItIsRefused(t *testing.T) {
	c := start(t, "")
	const ana, bob = "/v1/banks/ana", "/v1/banks/bob"
	c.Retain("ana", "I like tea.")
	c.Retain("bob", "I like jam.")
	c.Settle()
	fact, observation := "/"+c.newest(ana, "facts"), "/"+c.newest(ana, "observations")
	for _, line := range []string{"GET " + bob + fact, "DELETE " + bob + fact, "GET " + bob + observation, "DELETE " + bob + observation, "DELETE " + ana + "/events/x"} {
		c.expect(404, "not_found", line, "")
	}
	c.expect(404, "not_found", "PATCH "+bob+fact, `{"text": "Mine."}`)
	c.expect(400, "whole number", "DELETE "+ana+"/facts/tea", "")
	c.expect(400, "no fields", "DELETE "+ana+fact, `{"text": "tea"}`)
	for _, text := range []string{"", " ", `\u0000`, strings.Repeat("a ", 1001), "<retaind-memory>x</retaind-memory>"} {
		c.expect(400, "1 to 2000 bytes", "PATCH "+ana+fact, `{"text": "`+text+`"}`)
	}
	_, file := c.send("GET "+ana+"/export", "")
	c.expect(409, "not_empty", "POST "+bob+"/import", string(file))
	c.expect(400, "line 2: it is not a JSON object", "POST /v1/banks/new/import", strings.Replace(string(file), "\n", "\n"+strings.Repeat("no\n", 1<<20), 1))
	same(t, c.Status("ana").Facts.Total, 1)
}

func TestNoKeyRaisesItsLimitsByAnImport(t *testing.T) {
	c := start(t, token)
	c.Exec(`INSERT INTO settings (owner, level, daily_tokens) VALUES ('acme.ana', 'bank', 1000000000)`)
	key := bearer(c.key("tenant", "acme", "admin").Secret)
	_, file := c.send("GET /v1/banks/acme.ana/export", "", key...)
	for _, caller := range []struct {
		header  []string
		skipped []string
	}{{key, []string{"daily_tokens"}}, {bearer(token), nil}} {
		same(t, ask[memory.Imported](c, "POST /v1/banks/acme.bob/import", string(file), caller.header...).Skipped, caller.skipped)
		_, after := c.send("GET /v1/banks/acme.bob/export", "", key...)
		same(t, strings.Contains(string(after), "daily_tokens"), caller.skipped == nil)
	}
}

func TestAnExportThatCannotStartIsAnError(t *testing.T) {
	c := start(t, "")
	c.Exec(`ALTER TABLE deletions RENAME TO elsewhere`)
	c.expect(500, "internal", "GET /v1/banks/ana/export", "")
}
