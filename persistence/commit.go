package persistence

import (
	"context"
	"hash/crc32"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/policy"
)

// Committed is what a round came to.
type Committed struct {
	Reply    policy.Reply
	Requests []Request
	Fleet    policy.Fleet
	// Done, Failed and GaveUp count tasks.
	Done, Failed, GaveUp int
	// Failure is the last that a call met, or has no class.
	Failure policy.Failure
	// Fatal is set where [Rules.FailLoudly] kept a chunk from being given up.
	Fatal *policy.Failure
}

// largeRound is the number of tasks from which a round's own rows outweigh the cost of a transaction.
const largeRound = 8

type commit struct {
	round  *Round
	result Committed
	op     *operation // nil if fenced off
}

// Commit ends a round: it saves the answers of its calls, judges the tasks of
// those that failed, settles their tokens, and gives up the lease. A round that
// was fenced off has only its tokens settled, and gets [ErrFenced]. After any
// other error Commit is safe to repeat.
func (w *Writer) Commit(ctx context.Context, r *Round) (Committed, error) {
	c, group := &commit{round: r}, &w.commits
	if len(r.Tasks) >= largeRound {
		group = &w.lanes[int(crc32.ChecksumIEEE([]byte(r.Bank))%uint32(len(w.lanes)))]
	}
	if err := group.do(ctx, c); err != nil {
		return Committed{}, err
	}
	if c.op == nil {
		return Committed{}, ErrFenced
	}
	return c.result, nil
}

// A saving is the work of one commit transaction, gathered so that each table
// is written once.
type saving struct {
	*tx
	fleet  policy.Fleet
	ledger *ledger
	// revisions and tags hold the tasks and observations that still exist, of
	// those that the rounds were given. The rest have been erased meanwhile.
	revisions map[taskKey]int
	tags      map[int64][]string

	owed, owedAgain owed
	finished        []taskKey
	states          []taskState
	extraction
	consolidation
}

func (w *Writer) commit(ctx context.Context, p pace, commits []*commit) error {
	var banks []string
	var calls []*Call
	for _, c := range commits {
		banks, calls = append(banks, c.round.Bank), append(calls, c.round.Calls...)
	}
	requests, err := w.change(ctx, p, banks, func(t *tx) error {
		s := &saving{tx: t, ledger: t.openLedger(), revisions: map[taskKey]int{}, tags: map[int64][]string{}}
		s.load(commits, calls)
		if err := t.flush(ctx); err != nil {
			return err
		}

		s.observe(calls)
		s.ledger.settle(t, calls)
		var live []Request
		for _, c := range commits {
			c.result = Committed{Fleet: s.fleet}
			if c.op = t.held(c.round); c.op != nil {
				s.round(c)
				live = append(live, c.round.Request)
			}
		}
		s.write()
		due := map[Request]time.Time{}
		t.nextDue(live, func(request Request, at time.Time) { due[request] = at })
		if err := t.flush(ctx); err != nil {
			return err
		}

		s.report()
		for _, c := range commits {
			if c.op != nil {
				c.result.Reply = t.rules.Policy.Finish(&c.op.Operation, policy.Result{
					Progress: c.result.Done > 0, Failure: c.result.Failure,
					OverBudget: c.round.overBudget, NextDue: due[c.round.Request],
				}, t.now)
				c.op.done = c.result.Reply.Verb == policy.Done
			}
		}
		return nil
	})
	for _, request := range requests {
		c := commits[slices.IndexFunc(commits, func(c *commit) bool { return c.op != nil && c.round.Bank == request.Bank })]
		c.result.Requests = append(c.result.Requests, request)
	}
	return err
}

func (s *saving) load(commits []*commit, calls []*Call) {
	// Only a failure needs the fleet's lock.
	lock := ""
	if slices.ContainsFunc(calls, func(c *Call) bool { return c.reservation != nil && c.Failure.Class != policy.OK }) {
		lock = "FOR UPDATE"
	}
	s.readFleet(&s.fleet, lock)

	var tasks, observations []int64
	ids := 0
	for _, call := range calls {
		ids += len(call.Answer.Facts) + len(call.Answer.Changes)
		if call.Failure.Class == policy.TooLarge {
			ids++
		}
		for _, task := range call.Tasks {
			tasks = append(tasks, task.ID)
		}
		for _, o := range call.Prompt.Observations {
			observations = append(observations, o.ID)
		}
	}
	for _, c := range commits {
		for _, task := range c.round.spent {
			tasks = append(tasks, task.ID)
		}
	}
	s.reserveIDs(ids)
	s.each(func(rows pgx.Rows) error {
		var key taskKey
		var revision int
		err := rows.Scan(&key.ID, &key.Kind, &revision)
		s.revisions[key] = revision
		return err
	}, `SELECT id, kind, revision FROM tasks WHERE id = ANY($1)`, tasks)
	if len(observations) > 0 {
		s.each(func(rows pgx.Rows) error {
			var id int64
			var tags []string
			err := rows.Scan(&id, &tags)
			s.tags[id] = tags
			return err
		}, `SELECT id, tags FROM observations WHERE id = ANY($1)`, observations)
	}
}

// observe tells the breaker about the calls that reached the model.
func (s *saving) observe(calls []*Call) {
	before, failed := s.fleet, false
	for _, call := range calls {
		if call.reservation != nil {
			s.rules.Policy.Observe(&s.fleet, call.Failure)
			failed = failed || call.Failure.Class != policy.OK
		}
	}
	switch {
	case s.fleet == before:
	case failed:
		s.saveFleet(s.fleet)
	default: // read without the lock, so only the streak may be written
		s.exec(`UPDATE fleet SET failures = 0 WHERE only_row`)
	}
}

func (s *saving) exists(kind policy.Kind, id int64) bool {
	_, ok := s.revisions[taskKey{id, string(kind)}]
	return ok
}

func (s *saving) round(c *commit) {
	for _, task := range c.round.spent {
		s.record(c, task, task.Task)
	}
	for _, call := range c.round.Calls {
		switch {
		case call.Failure.Class != policy.OK:
			s.fail(c, call, call.Failure)
		case s.outdated(c.round.Kind, call):
			s.fail(c, call, policy.Failure{Class: policy.Interrupted})
		default:
			s.succeed(c, call)
		}
	}
}

// outdated reports whether an answer may hold text that was erased during its
// call. An extraction never is, since each of its facts says where it is from.
func (s *saving) outdated(kind policy.Kind, call *Call) bool {
	if kind != policy.Consolidate && kind != policy.Refresh {
		return false
	}
	for _, o := range call.Prompt.Observations {
		if _, ok := s.tags[o.ID]; !ok {
			return true
		}
	}
	return slices.ContainsFunc(call.Tasks, func(task *Task) bool { return !s.exists(kind, task.ID) })
}

func (s *saving) succeed(c *commit, call *Call) {
	r := c.round
	switch r.Kind {
	case policy.Extract:
		s.addFacts(r.Bank, call)
	case policy.Consolidate:
		s.addChanges(r.Bank, call)
	case policy.Refresh:
		s.saveAnswer(r.Bank, call)
	case policy.Embed:
		s.saveVectors(r.Bank, call)
	case policy.Webhook:
	}
	for _, task := range call.Tasks {
		key := taskKey{task.ID, string(r.Kind)}
		switch revision, exists := s.revisions[key]; {
		case !exists:
			continue
		case revision == task.revision:
			s.finished = append(s.finished, key)
		default: // owed again meanwhile
			s.states = append(s.states, s.taskState(r.Kind, task.ID, policy.Task{NotBefore: s.now, MaxRelated: -1}))
		}
		c.result.Done++
	}
}

func (s *saving) fail(c *commit, call *Call, failure policy.Failure) {
	kind := c.round.Kind
	if failure.Class != policy.Interrupted && c.result.Failure.Class != policy.Integrity {
		c.result.Failure = failure
	}
	if kind == policy.Extract && failure.Class == policy.TooLarge && len(call.Tasks) == 1 && s.split(c.round.Bank, call.Tasks[0]) {
		return
	}
	gaveUp := c.result.GaveUp
	for _, task := range call.Tasks {
		state := s.rules.Policy.Judge(kind, task.Task, policy.Call{
			Failure: failure, Tasks: len(call.Tasks), Related: len(call.Prompt.Observations), Retries: c.op.Retries,
		}, s.fleet)
		if c.op.Woken && state.NotBefore.After(s.now) {
			state.NotBefore = s.now
		}
		s.record(c, task, state)
	}
	if failure.Class == policy.Interrupted {
		return
	}
	c.result.Failed += len(call.Tasks)
	if kind == policy.Consolidate {
		s.emit(c.round.Bank, "consolidation.failed", map[string]any{
			"facts": len(call.Tasks), "set_aside": c.result.GaveUp - gaveUp,
			"cause": failure.Class, "error": failure.Detail, "retries": c.op.Retries,
		})
	}
}

// record stores the state of a task that is not done.
func (s *saving) record(c *commit, task *Task, state policy.Task) {
	r := c.round
	if !s.exists(r.Kind, task.ID) {
		return
	}
	if state.GaveUp && r.Kind == policy.Extract && s.rules.FailLoudly {
		state.GaveUp, c.result.Fatal = false, &policy.Failure{Class: state.Cause, Detail: state.Error}
	}
	s.states = append(s.states, s.taskState(r.Kind, task.ID, state))
	if !state.GaveUp {
		return
	}
	c.result.GaveUp++
	if r.Kind == policy.Extract {
		s.chunks = append(s.chunks, task.ID)
	}
	if r.Kind == policy.Refresh {
		s.emit(r.Bank, "mental_model.failed", map[string]any{"name": task.name, "cause": state.Cause, "error": state.Error})
	}
}

func (s *saving) write() {
	s.deleteTasks(s.finished)
	s.owed.insertNew(s.tx)
	s.owedAgain.insert(s.tx)
	s.saveTasks(s.states)
	s.writeFacts()
	s.writeChanges()
}

// report acts on what write has read back.
func (s *saving) report() {
	s.ledger.extracted = s.reportEvents(s.ended)
	for _, bank := range s.refreshing {
		s.owe(policy.Refresh, bank)
	}
}
