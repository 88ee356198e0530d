// Package policy makes every decision about retries, and nothing else. It does
// no I/O and reads no clock: the state and the time come in as arguments.
//
// Work is decided at three levels.
//
// An [Operation] is one bank's work of one [Kind]. One message owns it at a
// time, and every other request for it is collapsed:
//
//	            Claim              Finish: nothing owed
//	queued ─────────────► running ─────────────────────► (no row)
//	  ▲  ▲   more is due   │ ▲ │   integrity violation
//	  │  └─────────────────┘ │ └───────────────────────► failed
//	  │            retry, or │ due                          │
//	  │ Wake         not due ▼                              │ Wake, Owe
//	  ├──────────────────── waiting                         │
//	  └─────────────────────────────────────────────────────┘
//
// A [Task] is one chunk, fact, mental model or webhook that an operation owes.
// It counts its own attempts, and [Policy.Judge] says what a failure costs it.
// Its last attempt is made alone, so nothing is given up for a neighbour's fault.
//
// The [Fleet] is what all workers share about the model: budgets, a throttle,
// and a breaker that only a failed probe can open, so bad inputs never do:
//
//	        failures in a row,            probe fails
//	closed ─ or one misconfigured ─► probing ──────► open
//	  ▲                                 │              │
//	  └──────────── probe passes ───────┴──────────────┘
package policy
