package api_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
)

type outcomePage struct {
	Items []memory.Outcome
	Next  uint64
}

// follow reads pages of two from a position, until it has n outcomes and then no more.
func (c *caller) follow(path string, after uint64, n int, secret string) (outcomes []memory.Outcome) {
	c.t.Helper()
	testenv.Eventually(c.t, "the outcomes of "+path, func() bool {
		page := ask[outcomePage](c, fmt.Sprintf("GET %slimit=2&after=%d", path, after), "", bearer(secret)...)
		if len(page.Items) > 2 || page.Next < after {
			c.t.Fatalf("%s after %d gave %+v", path, after, page)
		}
		outcomes, after = append(outcomes, page.Items...), page.Next
		return len(outcomes) >= n && len(page.Items) == 0
	})
	return outcomes
}

func TestAFollowerGetsEachOfItsOwnOutcomesOnce(t *testing.T) {
	c := start(t, token)
	tenant, bank := c.key("tenant", "acme", "read").Secret, c.key("bank", "acme.ana", "read").Secret
	c.Retain("acme.ana", `{"id": "before"}`)
	c.follow("/v1/outcomes?", 0, 1, token)
	now := ask[outcomePage](c, "GET /v1/outcomes", "", bearer(tenant)...)
	same(t, now.Items, nil)

	banks := []string{"*", "acme", "acme-x.bob", "acme.", "acme.ana", "acme.ana.x", "keyless.cy"}
	for _, bank := range banks {
		c.Retain(bank, `{"id": "no content"}`)
	}
	for _, follower := range []struct {
		path, secret string
		want         []string
	}{
		{"/v1/outcomes?", token, banks},
		{"/v1/outcomes?", tenant, banks[3:6]},
		{"/v1/outcomes?", bank, banks[4:5]},
		{"/v1/outcomes?tenant=acme&", token, banks[3:6]},
		{"/v1/outcomes?tenant=keyless&", token, banks[6:]},
		{"/v1/banks/acme.ana/outcomes?", tenant, banks[4:5]},
		{"/v1/banks/*/outcomes?", token, banks[:1]},
	} {
		got := map[string]bool{}
		outcomes := c.follow(follower.path, now.Next, len(follower.want), follower.secret)
		for _, outcome := range outcomes {
			got[outcome.Bank] = true
		}
		same(t, slices.Sorted(maps.Keys(got)), follower.want)
		same(t, len(outcomes), len(follower.want))
	}

	c.Retain("acme.ana", apitest.Stuck)
	for secret, told := range map[string]bool{token: true, tenant: false, bank: false} {
		outcomes := c.follow("/v1/banks/acme.ana/outcomes?", now.Next, 3, secret)
		failed := outcomes[slices.IndexFunc(outcomes, func(o memory.Outcome) bool { return o.Type == "consolidation.failed" })]
		same(t, strings.Contains(string(failed.Data), "overloaded"), told)
	}
}

func TestAFollowerWaitsForTheNextOutcomeAndIsToldOfAGap(t *testing.T) {
	c := start(t, "")
	const ana = "GET /v1/banks/ana/outcomes"
	first := ask[outcomePage](c, ana, "").Next
	after := func(position uint64) string { return fmt.Sprintf("%s?after=%d", ana, position) }
	c.Retain("ana", `{"id": "one"}`)
	var page outcomePage
	testenv.Eventually(t, "an outcome", func() bool {
		page = ask[outcomePage](c, after(first)+"&wait=9999", "")
		return len(page.Items) == 1
	})
	same(t, ask[outcomePage](c, after(page.Next)+"&wait=1", ""), outcomePage{Next: page.Next})
	c.expect(400, "whole number", ana+"?after=-1", "")
	c.expect(410, "position_expired", after(page.Next+1), "")

	if err := c.Outcomes().Purge(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.expect(410, "position_expired", after(first), "")
	c.expect(200, `"items":[]`, after(page.Next), "")

	// A stream that is made again soon has the same sequences, but never the same positions.
	c.LoseOutcomes()
	c.Retain("ana", `{"id": "two"}`)
	c.Retain("ana", `{"id": "three", "content": 3}`)
	testenv.Eventually(t, "a new stream", func() bool {
		_, answer := c.send(after(0), "")
		return strings.Contains(string(answer), "three") && strings.Contains(string(answer), "two")
	})
	c.expect(410, "position_expired", after(page.Next), "")
}
