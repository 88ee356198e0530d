package round

import (
	"context"
	"errors"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

type claim struct {
	queue.Request
	message string
	tasks   int

	reply policy.Reply
	round *Round
}

// Claim decides about the delivery of a request. If the reply is [policy.Run]
// it has taken the lease, and returns a round with up to the given number of tasks.
func (r *Runner) Claim(ctx context.Context, request queue.Request, message string, tasks int) (policy.Reply, *Round, error) {
	c := &claim{Request: request, message: message, tasks: tasks}
	err := queue.ErrLocked
	if !r.db.Waiters.Stuck(request.Bank) {
		err = r.claims.Do(ctx, c)
	}
	if errors.Is(err, queue.ErrLocked) { // or requests for one locked bank could fill every slot
		return policy.Reply{Verb: policy.Park, Delay: r.db.Rules.Policy.GuardDelay()}, nil, nil
	} else if err != nil {
		return policy.Reply{}, nil, err
	}
	return c.reply, c.round, nil
}

func (r *Runner) claim(ctx context.Context, mode pg.Mode, claims []*claim) error {
	banks := make([]string, len(claims))
	for i, c := range claims {
		banks[i] = c.Bank
	}
	_, err := r.db.ChangeOrGiveWay(ctx, mode, banks, func(t *queue.Tx) error {
		var fleet policy.Fleet
		ledger.ReadFleet(t, &fleet, false)
		wasted := ledger.ReadWaste(t, banks)
		t.ReserveIDs(len(claims))
		if err := t.Flush(ctx); err != nil {
			return err
		}
		if err := restoreOperations(ctx, t, claims); err != nil {
			return err
		}

		running := map[policy.Kind][]*claim{}
		for _, c := range claims {
			c.reply, c.round = policy.Reply{Verb: policy.Done}, nil
			op := t.Operations[c.Request]
			if op == nil {
				continue
			}
			if c.reply = t.Rules.Policy.Claim(&op.Operation, c.message, t.NextID(), t.Now); c.reply.Verb == policy.Run {
				c.round = &Round{Request: c.Request, Fleet: fleet, fence: op.Fence, waste: wasted.Of(c.Request)}
				levels := t.Levels(c.Bank)
				c.round.Fleet.Limits, c.round.Instructions, c.round.mayCrowd = levels.Narrow(fleet.Limits), levels.Instructions(), levels.MayCrowd()
				c.round.held = c.Kind.Billed() && t.Rules.Policy.OverAllowance(c.round.waste)
				running[c.Kind] = append(running[c.Kind], c)
			}
		}
		for kind, claims := range running {
			loadTasks(t, kind, claims)
			if kinds.Of(kind).ShowsObservations {
				loadObservations(t, claims)
			}
			if kinds.Of(kind).ShowsBackground {
				if err := loadConversations(ctx, t, claims); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}

// restoreOperations creates again an operation that was deleted by hand while it
// still had pending tasks.
func restoreOperations(ctx context.Context, t *queue.Tx, claims []*claim) error {
	var missing []queue.Request
	for _, c := range claims {
		if t.Operations[c.Request] == nil {
			missing = append(missing, c.Request)
		}
	}
	t.ReadPending(missing, func(p queue.Pending) { t.Create(p.Request) })
	return t.Flush(ctx)
}

// loadObservations gives each round its bank's newest observations. It loads one
// more than a call is shown, which tells whether they are all that the bank has.
func loadObservations(t *queue.Tx, claims []*claim) {
	banks := make([]string, len(claims))
	for i, c := range claims {
		banks[i] = c.Bank
	}
	type row struct {
		Ordinality int
		kinds.Shown
	}
	pg.Each(t.Tx, func(r row) {
		round := claims[r.Ordinality-1].round
		round.Observations = append(round.Observations, r.Observation())
	}, `SELECT u.ordinality, o.* FROM unnest($1::text[]) WITH ORDINALITY u (bank, ordinality),
		LATERAL (`+kinds.SelectShown+` AND bank = u.bank ORDER BY id DESC LIMIT $2) o`, banks, MaxRelated+1)
}

// loadConversations gives each round the earlier turns of its tasks, once those are loaded.
func loadConversations(ctx context.Context, t *queue.Tx, claims []*claim) error {
	if err := t.Flush(ctx); err != nil {
		return err
	}
	tasks := make(map[string][]*kinds.Task, len(claims))
	for _, c := range claims {
		tasks[c.Bank] = c.round.Tasks
	}
	conversations := kinds.LoadConversations(t, tasks)
	for _, c := range claims {
		c.round.Conversations = conversations[c.Bank]
	}
	return nil
}
