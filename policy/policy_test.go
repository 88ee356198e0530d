package policy_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so -rapid.seed still overrides this.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var noon = time.Date(2026, 5, 30, 12, 0, 0, 0, time.UTC)

func TestBackoffDoublesToItsCapAndNeverOverflows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.Int64Range(1, math.MaxInt64).Draw(t, "base")
		limit := rapid.Int64Range(base, math.MaxInt64).Draw(t, "cap")
		retries := rapid.IntRange(0, math.MaxInt32).Draw(t, "retries")
		want := limit
		if retries < 63 && base <= limit>>retries {
			want = base << retries
		}
		p := policy.Policy{BackoffBase: time.Duration(base), BackoffCap: time.Duration(limit)}
		if got := p.Backoff(retries); got != time.Duration(want) {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestAnErrorNobodyHasSeenIsUnavailable(t *testing.T) {
	for err, want := range map[error]policy.Class{
		nil:                                policy.OK,
		errors.New("gremlins"):             policy.Unavailable,
		context.DeadlineExceeded:           policy.Unavailable,
		fmt.Errorf("%w", context.Canceled): policy.Interrupted,
		fmt.Errorf("%w", &policy.Failure{Class: policy.Refused}): policy.Refused,
	} {
		if got := policy.Classify(err).Class; got != want {
			t.Errorf("%v: got %s, want %s", err, got, want)
		}
	}
}
