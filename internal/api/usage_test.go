package api_test

import (
	"fmt"
	"testing"

	"github.com/retaind/retaind/internal/view"
)

func TestUsageAddsUpByTenantBankAndModel(t *testing.T) {
	c := start(t, token)
	c.Exec(`INSERT INTO model_usage (bank, day, model, calls, input, output, cached_input, cache_write, reasoning, cost)
		SELECT bank, day::date, model, n, 100 * n, 10 * n, 50 * n, 5 * n, 2 * n, n / 4.0 FROM (VALUES
			('acme.ana', '2099-05-01', 'big', 1), ('acme.ana', '2099-05-01', 'small', 2), ('acme.bob', '2099-05-01', 'big', 4),
			('acme-x.cy', '2099-05-01', 'big', 8), ('solo', '2099-05-01', 'big', 16), ('acme.ana', '2099-05-02', 'big', 32),
			('', '2099-05-01', 'big', 29), ('', '2099-05-01', 'small', 2), ('', '2099-05-02', 'big', 32)) v (bank, day, model, n);
		INSERT INTO usage SELECT day, bank, 'extract', 'ok', sum(calls), 0, 0, 0 FROM model_usage GROUP BY 1, 2`)
	expect := func(secret, query string, want ...string) {
		t.Helper()
		var got []string
		for next := ""; len(got) == 0 || next != ""; {
			page := ask[view.List[view.Usage]](c, "GET /v1/usage?since=2099-01-01&limit=1&"+query+"&cursor="+next, "", bearer(secret)...)
			u := page.Items[0]
			got, next = append(got, fmt.Sprintf("%s|%s|%s|%s|%d", u.Day[8:], u.Tenant, u.Bank, u.Model+u.Kind, u.Calls)), page.Next
			if n := u.Calls; u.Model != "" {
				same(t, []int64{u.InputTokens, u.OutputTokens, u.CachedInputTokens, u.CacheWriteTokens, u.ReasoningTokens, int64(4 * u.Cost)},
					[]int64{100 * n, 10 * n, 50 * n, 5 * n, 2 * n, n})
			}
		}
		same(t, got, want)
	}
	expect(token, "by=model", "02|||big|32", "01|||big|29", "01|||small|2")
	expect(token, "by=tenant", "02|acme||extract|32", "01|||extract|16", "01|acme||extract|7", "01|acme-x||extract|8")
	expect(token, "by=tenant,model&until=2099-05-01", "01|||big|16", "01|acme||big|5", "01|acme||small|2", "01|acme-x||big|8")
	expect(token, "by=bank,model&tenant=acme", "02|acme|acme.ana|big|32", "01|acme|acme.ana|big|1", "01|acme|acme.ana|small|2", "01|acme|acme.bob|big|4")
	expect(c.key("tenant", "acme", "read").Secret, "by=model", "02|acme||big|32", "01|acme||big|5", "01|acme||small|2")
	expect(c.key("bank", "acme.bob", "read").Secret, "by=tenant,model", "01|acme||big|4")
	c.expect(400, "not kept by kind", "GET /v1/usage?by=model&kind=extract", "", bearer(token)...)
}
