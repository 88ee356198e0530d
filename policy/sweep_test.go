package policy_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
)

func TestSweepWaitsTwoLeasesAndThenTwiceAsLong(t *testing.T) {
	p := policy.Default()
	for want, op := range map[time.Duration]policy.Operation{
		time.Minute:      {},
		4 * time.Minute:  {Sweeps: 2},
		64 * time.Minute: {Sweeps: 1000},
		90 * time.Second: {LeaseUntil: noon.Add(p.Lease)},
		11 * time.Minute: {NotBefore: noon.Add(10 * time.Minute)},
	} {
		if got := p.SweepAt(op, noon).Sub(noon); got != want {
			t.Errorf("%+v: got %s, want %s", op, got, want)
		}
	}
	if at := p.SweepAt(policy.Operation{Failed: true}, noon); !at.IsZero() {
		t.Errorf("a failed operation is swept at %s", at)
	}
}
