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
