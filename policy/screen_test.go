package policy_test

import (
	"testing"

	"github.com/retaind/retaind/policy"
)

func TestAnyOneCulpritIsFoundInFewCallsAndNoneIsInvented(t *testing.T) {
	const n = 48
	for culprit := range n {
		calls := 0
		got, found := policy.FindCulprit(n, func(from, to int) bool { calls++; return from <= culprit && culprit < to })
		if !found || got != culprit || calls > 10 {
			t.Errorf("for %d: got %d and %t, in %d calls", culprit, got, found, calls)
		}
	}
	for name, fails := range map[string]func(from, to int) bool{
		"nothing fails": func(int, int) bool { return false }, "everything fails": func(int, int) bool { return true },
		"only many together fail": func(from, to int) bool { return to-from > 4 },
	} {
		if _, found := policy.FindCulprit(n, fails); found {
			t.Errorf("%s, and one was blamed", name)
		}
	}
}
