package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

const selectFleet = `SELECT clock_timestamp(), paused, daily_tokens, bank_daily_tokens, max_in_flight, breaker, failures,
	cause, last_error, last_error_at, next_probe, probe_passed_at, probe_failed_at, throttled_until, spent_until
	FROM fleet WHERE only_row `

func scanFleet(row pgx.Row, f *policy.Fleet) error {
	return row.Scan(&f.Now, &f.Paused, &f.Limits.DailyTokens, &f.Limits.BankDailyTokens, &f.Limits.MaxInFlight,
		(*string)(&f.Breaker), &f.Failures, (*string)(&f.Cause), &f.LastError, (*orZero)(&f.LastErrorAt), (*orZero)(&f.NextProbe),
		(*orZero)(&f.ProbePassedAt), (*orZero)(&f.ProbeFailedAt), (*orZero)(&f.ThrottledUntil), (*orZero)(&f.SpentUntil))
}

// Fleet returns what all workers share about the model.
func (s *Store) Fleet(ctx context.Context) (policy.Fleet, error) {
	var f policy.Fleet
	err := scanFleet(s.pool.QueryRow(ctx, selectFleet), &f)
	return f, err
}

// readFleet also moves the transaction's time on, past any wait for the lock.
func (t *tx) readFleet(f *policy.Fleet, lock string) {
	t.row(selectFleet + lock).QueryRow(func(row pgx.Row) error {
		err := scanFleet(row, f)
		t.now = f.Now
		return err
	})
}

func (t *tx) saveFleet(f policy.Fleet) {
	t.exec(`UPDATE fleet SET paused = $1, daily_tokens = $2, bank_daily_tokens = $3, max_in_flight = $4, breaker = $5,
			failures = $6, cause = $7, last_error = $8, last_error_at = $9, next_probe = $10, probe_passed_at = $11,
			probe_failed_at = $12, throttled_until = $13, spent_until = $14 WHERE only_row`,
		f.Paused, f.Limits.DailyTokens, f.Limits.BankDailyTokens, f.Limits.MaxInFlight, string(f.Breaker),
		f.Failures, string(f.Cause), f.LastError, orNull(f.LastErrorAt), orNull(f.NextProbe), orNull(f.ProbePassedAt),
		orNull(f.ProbeFailedAt), orNull(f.ThrottledUntil), orNull(f.SpentUntil))
}

// changeFleet applies edit to the fleet under its lock, and returns the result.
func (w *Writer) changeFleet(ctx context.Context, edit func(*tx, *policy.Fleet)) (policy.Fleet, error) {
	var f policy.Fleet
	_, err := w.change(ctx, keyed, nil, func(t *tx) error {
		t.readFleet(&f, "FOR UPDATE")
		if err := t.flush(ctx); err != nil {
			return err
		}
		edit(t, &f)
		t.saveFleet(f)
		return t.flush(ctx)
	})
	return f, err
}

// SetPaused stops or resumes the fleet's model calls.
func (w *Writer) SetPaused(ctx context.Context, paused bool) error {
	_, err := w.changeFleet(ctx, func(_ *tx, f *policy.Fleet) { f.Paused = paused })
	return err
}

// SetLimits sets the limits of the whole fleet. If they differ from the old
// ones, it releases the work that those held.
func (w *Writer) SetLimits(ctx context.Context, limits policy.Limits) ([]Request, error) {
	var changed bool
	_, err := w.changeFleet(ctx, func(_ *tx, f *policy.Fleet) {
		if changed = f.Limits != limits; changed {
			f.Limits, f.SpentUntil = limits, time.Time{}
		}
	})
	if err != nil || !changed {
		return nil, err
	}
	return w.eachBank(ctx, func(t *tx, _ []string) error {
		for request, op := range t.ops {
			// A running round may have been refused under the old limits.
			if op.Cause == policy.OverBudget || op.Fence != 0 {
				t.wake(request)
			}
		}
		return nil
	}, `SELECT DISTINCT bank FROM operations WHERE cause = $1 OR fence <> 0`, policy.OverBudget)
}

// A Probe is a probe that has been admitted.
type Probe struct {
	call Call
	sent time.Time
}

// probeWanted asks whether any work waits for a probe, given the breaker's state.
const probeWanted = `SELECT CASE $1::text
	WHEN 'probing' THEN true
	WHEN 'closed' THEN (replay_at <= now()) IS TRUE
	ELSE replay_at IS NOT NULL OR EXISTS (SELECT FROM operations WHERE kind IN ('extract', 'consolidate', 'refresh') AND NOT failed) END
	FROM (SELECT min(replay_at) AS replay_at FROM tasks) first`

// StartProbe returns a probe for the caller to make within the timeout, or nil
// if none is due, no work waits for one, or another worker was first. f is the
// fleet as lately read.
func (w *Writer) StartProbe(ctx context.Context, f policy.Fleet, most memory.Usage, timeout time.Duration) (*Probe, error) {
	var wanted bool
	if f.ProbeDue() {
		if err := w.store.pool.QueryRow(ctx, probeWanted, string(f.Breaker)).Scan(&wanted); err != nil {
			return nil, err
		}
	}
	var probe *Probe
	if !wanted {
		return probe, nil
	}
	_, err := w.change(ctx, keyed, nil, func(t *tx) error {
		b := t.openBudget(nil)
		if err := t.flush(ctx); err != nil {
			return err
		}
		if !b.fleet.ProbeDue() || b.fleet.Breaker != f.Breaker {
			return nil
		}
		if r, _ := b.reserve("", string(memory.Probe), 0, most, true); r != nil {
			r.ExpiresAt = orNull(t.now.Add(timeout + t.rules.Policy.Lease))
			b.fleet.NextProbe = t.now.Add(t.rules.Policy.ProbeInterval)
			probe = &Probe{call: Call{reservation: r}, sent: t.now}
		}
		b.save(t)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return probe, nil
}

// FinishProbe records how a probe went. One that passes puts back the chunks
// whose replay is due; if it closes an open breaker, it puts back all that an
// outage made give up, and wakes what was parked.
func (w *Writer) FinishProbe(ctx context.Context, p *Probe, used memory.Usage, result policy.Failure) ([]Request, error) {
	p.call.Failure, p.call.Answer.Usage = result, used
	var passed, wasOpen bool
	f, err := w.changeFleet(ctx, func(t *tx, f *policy.Fleet) {
		wasOpen = f.Breaker == policy.Open
		passed = t.rules.Policy.ObserveProbe(f, result, p.sent)
		t.openLedger().settle(t, []*Call{&p.call})
	})
	if err != nil || !passed {
		return nil, err
	}
	due := f.Now
	var woken []Request
	if wasOpen {
		due = due.Add(w.rules.Policy.BackoffCap)
		if woken, err = w.wakeAfterOutage(ctx); err != nil {
			return woken, err
		}
	}
	replayed, err := w.autoReplay(ctx, due)
	return append(woken, replayed...), err
}
