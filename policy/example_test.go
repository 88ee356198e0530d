package policy_test

import (
	"fmt"
	"time"

	"github.com/retaind/retaind/policy"
)

func ExamplePolicy_Backoff() {
	for _, retries := range []int{0, 1, 2, 3, 4, 5, 100} {
		fmt.Println(policy.Default().Backoff(retries))
	}
	// Output:
	// 1m0s
	// 2m0s
	// 4m0s
	// 8m0s
	// 16m0s
	// 30m0s
	// 30m0s
}

// The first request owns the operation, and the second is collapsed.
func ExamplePolicy_Claim() {
	p, op, now := policy.Default(), policy.Operation{Kind: policy.Consolidate}, time.Now()
	fmt.Println(p.Claim(&op, "first", 1, now).Verb)
	fmt.Println(p.Claim(&op, "second", 2, now).Verb)
	// Output:
	// run
	// collapse
}

// A chunk that the model answers with junk fails once in its batch and once alone.
func ExamplePolicy_AttemptsLeft() {
	p, fleet := policy.Default(), policy.Fleet{Now: time.Now(), Breaker: policy.Closed}
	var chunk policy.RetryState
	for batch := 40; !chunk.GaveUp; batch = p.MaxBatch(policy.Extract, chunk) {
		junk := policy.Call{Failure: policy.Failure{Class: policy.BadOutput}, Tasks: batch}
		chunk = p.Judge(policy.Extract, chunk, junk, fleet)
		fmt.Printf("failed in a batch of %d, with %d left\n", batch, p.AttemptsLeft(policy.Extract, chunk))
	}
	// Output:
	// failed in a batch of 40, with 1 left
	// failed in a batch of 1, with 0 left
}
