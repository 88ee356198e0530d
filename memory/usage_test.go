package memory_test

import (
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestEachTokenIsChargedOnceAtThePriceOfItsKind(t *testing.T) {
	t.Parallel()
	price := memory.Price{Input: 4e6, CachedInput: 1e6, CacheWrite: 5e6, Output: 20e6}
	for used, want := range map[memory.Usage]float64{
		{Input: 10, Output: 2}: 80,
		{Input: 10, CachedInput: 6, CacheWrite: 3, Output: 2, Reasoning: 1}: 4 + 6 + 15 + 40,
		{Input: 10, CachedInput: 99, CacheWrite: 99, Output: -2}:            10,
	} {
		if got := price.Cost(used); got != want {
			t.Errorf("%+v costs %v, want %v", used, got, want)
		}
	}
}
