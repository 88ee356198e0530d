package queue

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/retaind/retaind/persistence/internal/pg"
)

// ErrLocked reports that a transaction changed nothing, because another held a lock that it needs.
var ErrLocked = errors.New("another transaction holds the bank's lock")

// A bank may be locked for minutes, by a large replace, forget or import. A transaction that
// just waited in Postgres would keep its connection all that time, and the locks of its other
// banks. So it waits there only briefly, rolls back, and tries again.
const (
	// lockWait is for one bank. A transaction with several loses more by giving up.
	lockWait, sharedLockWait = 100 * time.Millisecond, 500 * time.Millisecond
	// The pause between tries doubles, since Postgres logs each one that fails.
	lockPause, longestLockPause = 50 * time.Millisecond, 800 * time.Millisecond
	// maxRetrying is how many connections are used for those further tries.
	maxRetrying = 2
	// stuckAfter is the wait after which a lock is taken to be held for long.
	stuckAfter = time.Second
)

// Waiters are the transactions of one pool that wait for banks. Of those that
// want the same single bank, only the first asks Postgres.
type Waiters struct {
	retrying *semaphore.Weighted
	mu       sync.Mutex
	lines    map[string]*line
}

type line struct {
	members int
	first   chan struct{}
	// since is when the first began to ask Postgres, or zero if there is none.
	since time.Time
}

// NewWaiters returns the waiters of a new pool.
func NewWaiters() *Waiters {
	return &Waiters{retrying: semaphore.NewWeighted(maxRetrying), lines: map[string]*line{}}
}

// enter returns once the caller is first in the bank's line. One that gives way gets
// [ErrLocked] if the first is stuck.
func (w *Waiters) enter(ctx context.Context, bank string, givesWay bool) (leave func(), err error) {
	w.mu.Lock()
	l := w.lines[bank]
	if l == nil {
		l = &line{first: make(chan struct{}, 1)}
		w.lines[bank] = l
	}
	l.members++
	w.mu.Unlock()
	quit := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if l.members--; l.members == 0 {
			delete(w.lines, bank)
		}
	}
	for {
		var look <-chan time.Time
		if givesWay {
			look = time.After(lockPause)
		}
		select {
		case l.first <- struct{}{}:
			w.setSince(l, time.Now())
			return func() { w.setSince(l, time.Time{}); <-l.first; quit() }, nil
		case <-look:
			if w.Stuck(bank) {
				quit()
				return nil, ErrLocked
			}
		case <-ctx.Done():
			quit()
			return nil, ctx.Err()
		}
	}
}

func (w *Waiters) setSince(l *line, since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l.since = since
}

// Stuck reports whether some transaction has been waiting long for the bank.
func (w *Waiters) Stuck(bank string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.lines[bank]
	return l != nil && !l.since.IsZero() && time.Since(l.since) > stuckAfter
}

// patience is how a transaction waits for its banks.
type patience int

const (
	waits    patience = iota
	givesWay          // to another that is stuck on its bank
	retries           // it has tried already
)

// whenLocked calls try until it gets the banks' locks. Once it has them, try calls locked.
func (w *Waiters) whenLocked(ctx context.Context, banks []string, p patience, try func(wait time.Duration, locked func()) error) error {
	wait, leave := sharedLockWait, func() {}
	if len(banks) == 1 {
		left, err := w.enter(ctx, banks[0], p == givesWay)
		if err != nil {
			return err
		}
		wait, leave = lockWait, sync.OnceFunc(left)
		defer leave()
	}
	for again, pause := p == retries, lockPause; ; again, pause = true, min(2*pause, longestLockPause) {
		release, got := func() {}, false
		if again {
			if err := w.retrying.Acquire(ctx, 1); err != nil {
				return err
			}
			release = sync.OnceFunc(func() { w.retrying.Release(1) })
		}
		err := try(wait, func() { got = true; release(); leave() })
		if release(); got || !pg.IsLockTimeout(err) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ChangeOrGiveWay is [DB.Change], but returns [ErrLocked] where it would queue behind
// a transaction that has been waiting long for the same single bank.
func (db *DB) ChangeOrGiveWay(ctx context.Context, mode pg.Mode, banks []string, do func(*Tx) error) ([]Request, error) {
	return db.recovered(ctx, func() ([]Request, error) { return db.changeWhenLocked(ctx, mode, banks, givesWay, do) })
}

func (db *DB) changeWhenLocked(ctx context.Context, mode pg.Mode, banks []string, p patience, do func(*Tx) error) (requests []Request, err error) {
	if len(banks) == 0 || mode == pg.Shared {
		return db.change(ctx, mode, banks, 0, do)
	}
	err = db.Waiters.whenLocked(ctx, banks, p, func(wait time.Duration, locked func()) (err error) {
		requests, err = db.change(ctx, mode, banks, wait, func(t *Tx) error {
			t.endLockWait()
			if err := t.Flush(ctx); err != nil {
				return err
			}
			locked()
			return do(t)
		})
		return err
	})
	return requests, err
}

// TryChange is [DB.Change], but returns [ErrLocked] once it has waited the given time for a lock.
// In [pg.Bulk] mode that goes only for the banks' locks, so that long work is never undone.
func (db *DB) TryChange(ctx context.Context, mode pg.Mode, banks []string, wait time.Duration, do func(*Tx) error) ([]Request, error) {
	requests, err := db.recovered(ctx, func() ([]Request, error) {
		return db.change(ctx, mode, banks, wait, func(t *Tx) error {
			if mode == pg.Bulk {
				t.endLockWait()
			}
			return do(t)
		})
	})
	if pg.IsLockTimeout(err) {
		return nil, ErrLocked
	}
	return requests, err
}

func (t *Tx) limitLockWait(wait time.Duration) {
	t.Exec(`SELECT set_config('lock_timeout', $1, true)`, strconv.FormatInt(max(wait.Milliseconds(), 1), 10))
}

func (t *Tx) endLockWait() { t.Exec(`SELECT set_config('lock_timeout', '0', true)`) }

// AwaitBank returns once the bank's lock has been free.
func (db *DB) AwaitBank(ctx context.Context, bank string) error {
	free := errors.New("free") // rolls back, which leaves no row for a new bank
	_, err := db.changeWhenLocked(ctx, pg.Keyed, []string{bank}, retries, func(*Tx) error { return free })
	if errors.Is(err, free) {
		return nil
	}
	return err
}

// unlocked is a query for those of some banks that no transaction has locked just now.
func unlocked(banks string) string {
	return `SELECT bank FROM banks WHERE bank = ANY(` + banks + `) FOR UPDATE SKIP LOCKED`
}

// LockedBanks returns those of the banks that are locked just now. It can't see
// a bank that the transaction which has locked it is also creating.
func (db *DB) LockedBanks(ctx context.Context, banks []string) ([]string, error) {
	rows, _ := db.Pool.Query(ctx, `SELECT bank FROM banks WHERE bank = ANY($1) EXCEPT SELECT bank FROM (`+unlocked("$1")+`) free`, banks) // CollectRows reports the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
