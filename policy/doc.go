// Package policy makes every decision about retries, and nothing else. It does
// no I/O and reads no clock: the state and the time come in as arguments.
//
// Each rule has a file of its own:
//
//	backoff.go   how long failed work waits
//	collapse.go  why a bank has one chain of retries, however many requests arrive
//	attempts.go  when a task is given up
//	judge.go     whose fault a failed call is
//	split.go     which tasks share a call, and when a batch is halved
//	replay.go    when a task that was given up is put back
//	screen.go    how an observation that makes calls fail is found
//	waste.go     how much a bank may spend on failures
//	breaker.go   when the fleet stops calling a provider that is down
//	fallback.go  when another provider takes over
//	throttle.go  how the fleet obeys a rate limit
//	budget.go    whether a call can be paid for
//	settings.go  which level's setting applies to a bank
//	batching.go  how long new work waits for more, to share a call
//	sweep.go     when a request is presumed lost
//
// The rules work on three levels of state.
//
// A task is one chunk, fact, mental model or webhook that is pending. Its
// [RetryState] counts its own attempts.
//
// An [Operation] is one bank's pending tasks of one [Kind]. One message owns it
// at a time, and workers run it in rounds:
//
//	            Claim              Finish: nothing pending
//	queued ─────────────► running ─────────────────────► (no row)
//	  ▲  ▲   more is due   │ ▲ │   integrity violation
//	  │  └─────────────────┘ │ └───────────────────────► failed
//	  │            retry, or │ due                          │
//	  │ Wake         not due ▼                              │ Wake, AddTask
//	  ├──────────────────── waiting                         │
//	  └─────────────────────────────────────────────────────┘
//
// An operation whose new tasks wait to batch has no message, and is woken when
// its wait ends.
//
// The [Fleet] is what all workers share: the budgets, and for each provider a
// throttle and a breaker.
package policy
