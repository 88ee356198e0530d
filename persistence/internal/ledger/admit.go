package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// A Demand is what one transaction may reserve.
type Demand struct {
	Mode pg.Mode
	// Banks are those whose calls it admits. With LockBanks, it may also change them.
	Banks     []string
	LockBanks bool
	// Tokens is the most that it reserves in all.
	Tokens int64
	// Made are earlier calls of the same rounds. They are settled first, or a round could
	// wait for ever for the room that they take.
	Made []Settlement
	// Alone asks for the fleet's lock, however far off its limits are.
	Alone bool
}

// errTight rolls back a transaction that shares the fleet's lock, and needs it to itself.
var errTight = errors.New("the fleet is near a limit")

// Admit calls reserve in a transaction, and stores what that has reserved. Transactions
// share the fleet's lock while [policy.Limits.Ample] allows it, and otherwise take turns.
func Admit(ctx context.Context, db *queue.DB, d Demand, reserve func(*queue.Tx, *Budget) error) error {
	d.Alone = d.Alone || len(d.Made) > 0 || db.Tight.Load()
	err := d.try(ctx, db, reserve)
	if errors.Is(err, errTight) {
		d.Alone = true
		return d.try(ctx, db, reserve)
	}
	return err
}

func (d Demand) try(ctx context.Context, db *queue.DB, reserve func(*queue.Tx, *Budget) error) error {
	var locked, tenants []string
	if d.LockBanks {
		locked = d.Banks
	}
	for _, bank := range d.Banks {
		if tenant := memory.TenantOf(bank); tenant != "" {
			tenants = append(tenants, tenant)
		}
	}
	_, err := db.Change(ctx, d.Mode, locked, func(t *queue.Tx) error {
		if !d.LockBanks {
			t.LoadSettings(d.Banks)
		}
		if d.Alone {
			lockFleet(t)
		} else {
			shareFleet(t, d.Banks, tenants)
		}
		if err := settleNow(ctx, t, d.Made); err != nil {
			return err
		}
		var connections int
		t.Value(&connections, `SELECT current_setting('max_connections')::int`)
		b := readBudget(t, d.Banks, tenants)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		ample := b.Fleet.Limits.Ample(d.Tokens, b.spend[""], connections)
		if db.Tight.Store(!ample); !ample && !d.Alone {
			return errTight
		}
		if err := reserve(t, b); err != nil {
			return err
		}
		b.save()
		return nil
	})
	return err
}

// fleetLock is the key of an advisory lock. Sharing the lock of a row would write to it.
const fleetLock = `hashtextextended('retaind fleet', 0)`

// lockFleet also locks the fleet's row, which is the lock that older workers take.
func lockFleet(t *queue.Tx) {
	t.Exec(`SELECT pg_advisory_xact_lock(` + fleetLock + `)`)
	t.Exec(`SELECT FROM fleet WHERE only_row FOR UPDATE`)
}

// shareFleet shares the fleet's lock, and takes a lock of its own for each of the banks and
// tenants that has a limit. So only those who count against the same limit take turns.
func shareFleet(t *queue.Tx, banks, tenants []string) {
	t.Exec(`SELECT pg_advisory_xact_lock_shared(` + fleetLock + `)`)
	t.Exec(`SELECT pg_advisory_xact_lock(key) FROM unnest(ARRAY(
		SELECT hashtextextended('retaind limit ' || owner, 0) FROM (
			SELECT owner FROM settings WHERE owner = ANY($1) AND owner <> '' AND (daily_tokens > 0 OR max_in_flight > 0)
			UNION ALL SELECT unnest($2::text[]) FROM fleet WHERE only_row AND bank_daily_tokens > 0
		) limited ORDER BY 1)) key`, slices.Concat(banks, tenants), banks)
}

// settleNow settles calls ahead of the budget, which then sees what they used in place of
// their reservations.
func settleNow(ctx context.Context, t *queue.Tx, settlements []Settlement) error {
	if len(settlements) == 0 {
		return nil
	}
	l := Open(t)
	l.Settle(settlements...)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	l.save()
	t.BeforeCommit = nil
	return nil
}
