package policy_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
)

func TestOnlyWhatAnOutageCausedIsNotWaste(t *testing.T) {
	added := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	calm, afterOutage := policy.Fleet{Breaker: policy.Closed}, policy.Fleet{Breaker: policy.Closed, OutageAt: added.Add(time.Minute)}
	retry := policy.RetryState{Attempts: 1, Cause: policy.Unavailable}
	for name, c := range map[string]struct {
		waste  policy.Waste
		state  policy.RetryState
		result policy.Class
		fleet  policy.Fleet
		want   bool
	}{
		"a first try that works":             {result: policy.OK, fleet: calm},
		"a rate limit":                       {state: retry, result: policy.Throttled, fleet: calm},
		"a failure in an outage":             {result: policy.Unavailable, fleet: policy.Fleet{Breaker: policy.Open}},
		"the retry of that":                  {state: retry, result: policy.OK, fleet: afterOutage},
		"junk":                               {result: policy.BadOutput, fleet: afterOutage, want: true},
		"a failure with no outage":           {result: policy.Unavailable, fleet: calm, want: true},
		"a retry with no outage":             {state: retry, result: policy.OK, fleet: calm, want: true},
		"a failure after an outage":          {result: policy.Unavailable, fleet: afterOutage, want: true},
		"a retry of work that failed afresh": {waste: policy.Waste{Through: added}, state: retry, result: policy.OK, fleet: afterOutage, want: true},
	} {
		if got := policy.Default().Wasted(c.waste, c.state, added, c.result, c.fleet); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
