package consumer

import "github.com/retaind/retaind/policy"

// kinds registers each kind of operation. Its function, in the file of its name,
// returns how a worker runs it, or nil if the worker's configuration leaves it out.
var kinds = map[policy.Kind]func(*Worker) (*kind, error){
	policy.Extract:     extractKind,
	policy.Consolidate: consolidateKind,
	policy.Refresh:     refreshKind,
	policy.Embed:       embedKind,
	policy.Webhook:     webhookKind,
}

// A kind is all that differs between the kinds of operation. Pulling, leases,
// retries and replies are the same code for each.
type kind struct {
	// slots bound its rounds. A kind that waits on a server other than the model
	// has slots of its own, so that neither can starve the other.
	slots *slots
	// providers are those that its rounds may call, in order of preference.
	providers []*provider
	// tasks is how many tasks the next round should load.
	tasks func() int
	// round does the work, and records each call in t.Calls. It returns an error only
	// if Postgres failed it.
	round func(t *turn) error
}

func exactly(n int) func() int { return func() int { return n } }
