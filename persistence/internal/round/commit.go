package round

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// A Result is what a round came to. persistence.Committed explains its fields.
type Result struct {
	Reply                policy.Reply
	Requests             []queue.Request
	Fleet                policy.Fleet
	Done, Failed, GaveUp int
	Failure              policy.Failure
	Fatal                *policy.Failure
}

// largeRound is the number of tasks from which a round's own rows outweigh the cost of a transaction.
const largeRound = 8

type commit struct {
	*Round
	calls  []*kinds.Call
	result Result
	op     *queue.Operation // nil if the round is fenced off
}

// Commit ends a round with the results of its calls. persistence.Writer.Commit has the details.
func (r *Runner) Commit(ctx context.Context, round *Round, calls []*kinds.Call) (Result, error) {
	c, group := &commit{Round: round, calls: calls}, &r.commits
	if len(round.Tasks) >= largeRound {
		group = &r.lanes[int(crc32.ChecksumIEEE([]byte(round.Bank))%uint32(len(r.lanes)))]
	}
	if err := group.Do(ctx, c); err != nil {
		return Result{}, err
	}
	if c.op == nil {
		return Result{}, ErrFenced
	}
	if c.mayCrowd {
		// If this fails, the timers of those operations wake them.
		woken, _ := r.db.WakeCrowded(ctx, c.Bank, c.roomMade())
		c.result.Requests = append(c.result.Requests, woken...)
	}
	return c.result, nil
}

// roomMade is for how many of its tenant's crowded-out operations the round has made room.
func (c *commit) roomMade() int {
	if c.refusal == policy.Crowded && len(c.calls) == 0 {
		return 0
	}
	return max(len(c.calls), 1) // one that made no call passes its turn on
}

func (r *Runner) commit(ctx context.Context, mode pg.Mode, commits []*commit) error {
	banks := make([]string, len(commits))
	for i, c := range commits {
		banks[i] = c.Bank
	}
	requests, err := r.db.Change(ctx, mode, banks, func(t *queue.Tx) error {
		s := newSaving(t, banks, commits)
		if err := t.Flush(ctx); err != nil {
			return err
		}

		s.settle()
		var live []queue.Request
		for _, c := range commits {
			c.result = Result{Fleet: s.fleet}
			if c.op = c.operation(t); c.op != nil {
				s.save(c)
				live = append(live, c.Request)
			}
		}
		s.write()
		pending := map[queue.Request]queue.Pending{}
		t.ReadPending(live, func(p queue.Pending) { pending[p.Request] = p })
		heldUntil := s.wasted.HeldUntil(live)
		if err := t.Flush(ctx); err != nil {
			return err
		}

		s.eachSaver(kinds.Saver.Report)
		for _, c := range commits {
			if c.op != nil {
				left := pending[c.Request]
				c.result.Reply = t.Rules.Policy.Finish(&c.op.Operation, policy.Result{
					Progress: c.result.Done > 0, Failure: c.result.Failure, OverBudget: c.overBudget, Refusal: c.refusal,
					HeldUntil: heldUntil[c.Request], AwaitsProbe: c.awaitsProbe && c.Fleet.Ready(),
					NextDue: left.NextDue, Batching: t.Batching(c.Bank), Batch: left.Batch, NextRetry: left.NextRetry,
				}, t.Now)
				c.op.Done = c.result.Reply.Verb == policy.Done
			}
		}
		return nil
	})
	for _, request := range requests {
		c := commits[slices.IndexFunc(commits, func(c *commit) bool { return c.op != nil && c.Bank == request.Bank })]
		c.result.Requests = append(c.result.Requests, request)
	}
	return err
}

// A saving is the work of one commit transaction.
type saving struct {
	kinds.Commit
	fleet    policy.Fleet
	wasted   *ledger.Wasted
	admitted []*kinds.Call // the calls that reached the model
	savers   map[policy.Kind]kinds.Saver
	finished []queue.TaskKey
}

// newSaving queues the reads that the commits need.
func newSaving(t *queue.Tx, banks []string, commits []*commit) *saving {
	s := &saving{
		Commit: kinds.Commit{Tx: t, Ledger: ledger.Open(t), Revisions: map[queue.TaskKey]int{}, Tags: map[int64][]string{}},
		savers: map[policy.Kind]kinds.Saver{},
	}
	var calls []*kinds.Call
	var spent []int64
	for _, c := range commits {
		calls = append(calls, c.calls...)
		for _, task := range c.spent {
			spent = append(spent, task.ID)
		}
		if s.savers[c.Kind] == nil {
			s.savers[c.Kind] = kinds.Of(c.Kind).NewSaver(&s.Commit)
		}
	}
	ids, failed := 0, false
	for _, call := range calls {
		ids += len(call.Answer.Facts) + len(call.Answer.Changes)
		if call.Failure.Class == policy.TooLarge {
			ids++ // for the second half of a split
		}
		if call.Reservation != nil {
			s.admitted = append(s.admitted, call)
			failed = failed || call.Failure.Class != policy.OK
		}
	}
	ledger.ReadFleet(t, &s.fleet, failed)
	s.wasted = ledger.ReadWaste(t, banks)
	t.ReserveIDs(ids)

	type task struct {
		queue.TaskKey
		Revision int
	}
	type observation struct {
		ID   int64
		Tags []string
	}
	tasks, observations := promptIDs(calls)
	pg.Each(t.Tx, func(r task) { s.Revisions[r.TaskKey] = r.Revision }, `SELECT id, kind, revision FROM tasks WHERE id = ANY($1)`, append(tasks, spent...))
	if len(observations) > 0 {
		pg.Each(t.Tx, func(r observation) { s.Tags[r.ID] = r.Tags },
			`SELECT id, safe_tags(bank, id, tags, terms) AS tags FROM observations WHERE id = ANY($1)`, observations)
	}
	return s
}

// settle tells the breaker and the ledger about the calls, even those of rounds that are fenced off.
func (s *saving) settle() {
	results := make([]policy.Failure, len(s.admitted))
	for i, call := range s.admitted {
		results[i] = call.Failure
	}
	ledger.Observe(s.Tx, &s.fleet, results)
	s.Ledger.Settle(settlements(s.admitted)...)
}

func (s *saving) write() {
	s.DeleteTasks(s.finished)
	s.Added.Insert(s.Tx)
	s.AddedAgain.Upsert(s.Tx)
	s.SaveTasks(s.States)
	s.eachSaver(kinds.Saver.Write)
}

func (s *saving) eachSaver(do func(kinds.Saver)) {
	for _, kind := range policy.Kinds() {
		if saver := s.savers[kind]; saver != nil {
			do(saver)
		}
	}
}
