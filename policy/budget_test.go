package policy_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy"
)

func TestAdmittedCallsNeverPassALimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := policy.Limits{
			DailyTokens: rapid.Int64Range(1, 2000).Draw(t, "fleet"), BankDailyTokens: rapid.Int64Range(1, 2000).Draw(t, "bank"),
			MaxInFlight: rapid.IntRange(1, 4).Draw(t, "in flight"),
		}
		budget := min(limits.DailyTokens, limits.BankDailyTokens)
		var spend policy.Spend
		var open []int64
		for _, tokens := range rapid.SliceOf(rapid.Int64Range(1, 300)).Draw(t, "calls") {
			answer := limits.Admit(tokens, spend, spend)
			if spent := answer == policy.FleetSpent || answer == policy.BankSpent; spent != (spend.Settled+tokens > budget) {
				t.Fatalf("%s for %d tokens with %+v", answer, tokens, spend)
			}
			if answer == policy.Admitted {
				spend.Reserved, spend.InFlight, open = spend.Reserved+tokens, spend.InFlight+1, append(open, tokens)
			} else if len(open) > 0 {
				spend.Settled += rapid.Int64Range(0, open[0]).Draw(t, "used")
				spend.Reserved, spend.InFlight, open = spend.Reserved-open[0], spend.InFlight-1, open[1:]
			}
			if spend.Settled+spend.Reserved > budget || spend.InFlight > limits.MaxInFlight {
				t.Fatalf("%+v passes %+v", spend, limits)
			}
		}
	})
}

// Each step lets a transaction look at the budget, or commits one that has looked.
func TestTransactionsThatDoNotSeeEachOtherNeverPassTheBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits, concurrent := policy.Limits{DailyTokens: rapid.Int64Range(100, 400).Draw(t, "budget")}, rapid.IntRange(1, 6).Draw(t, "connections")
		committed := policy.Spend{Settled: rapid.Int64Range(limits.DailyTokens*8/10, limits.DailyTokens).Draw(t, "spent")}
		open := make([]int64, concurrent)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, concurrent-1), 20, 80).Draw(t, "steps") {
			if open[i] > 0 {
				committed.Reserved, open[i] = committed.Reserved+open[i], 0
			} else if tokens := rapid.Int64Range(1, limits.DailyTokens/5).Draw(t, "tokens"); limits.Ample(tokens, committed, concurrent) {
				open[i] = tokens
			}
			if committed.Settled+committed.Reserved > limits.DailyTokens {
				t.Fatalf("%+v passes %+v", committed, limits)
			}
		}
	})
}

func TestOnlyAFleetThatIsFarFromItsLimitsIsAmple(t *testing.T) {
	for name, c := range map[string]struct {
		limits        policy.Limits
		tokens, spent int64
		want          bool
	}{
		"no limit":                   {policy.Limits{}, 1e9, 1e9, true},
		"its share of the margin":    {policy.Limits{DailyTokens: 1000}, 10, 900, true},
		"more than its share":        {policy.Limits{DailyTokens: 1000}, 11, 0, false},
		"within the margin":          {policy.Limits{DailyTokens: 1000}, 1, 901, false},
		"a limit on calls in flight": {policy.Limits{MaxInFlight: 1000}, 1, 0, false},
	} {
		if got := c.limits.Ample(c.tokens, policy.Spend{Settled: c.spent}, 10); got != c.want {
			t.Errorf("%s: Ample is %t", name, got)
		}
	}
}
