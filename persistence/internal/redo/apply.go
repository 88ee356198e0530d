package redo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/retaind/retaind/persistence/internal/access"
	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/ingest"
	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/settings"
	"github.com/retaind/retaind/policy"
)

// ErrLost marks an entry that can never be applied.
var ErrLost = errors.New("a change can't be applied again")

// Apply makes an entry's change again, unless another worker just has.
func Apply(ctx context.Context, db *queue.DB, epoch string, receipt int64, entry []byte) ([]queue.Request, error) {
	var e journal.Entry
	if json.Unmarshal(entry, &e) != nil { // its error may quote the entry
		return nil, fmt.Errorf("%w: its entry can't be read", ErrLost)
	}
	requests, err := apply(ctx, within(db, epoch, receipt), e)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.ConstraintName == "receipts_pkey" {
		return requests, nil
	}
	return requests, err
}

func apply(ctx context.Context, db *queue.DB, e journal.Entry) (requests []queue.Request, err error) {
	switch {
	case e.Messages != nil:
		_, requests, err = ingest.Store(ctx, db, ingest.Redeliver(e.Messages))
	case e.Forget != nil && e.Forget.Tenant != "":
		_, err = erase.CutOffTenant(ctx, db, e.Forget.Tenant, e.Forget.Published)
	case e.Forget != nil:
		_, requests, err = erase.Forget(ctx, db, e.Forget.Bank, e.Forget.Document, e.Forget.Published)
	case e.Erasure != nil:
		requests, err = erase.Again(ctx, db, *e.Erasure)
	case e.MentalModel != nil && e.MentalModel.Deleted:
		_, err = kinds.DeleteMentalModel(ctx, db, e.MentalModel.Bank, e.MentalModel.Name)
	case e.MentalModel != nil:
		requests, err = kinds.DefineMentalModel(ctx, db, e.MentalModel.Bank, e.MentalModel.Name, e.MentalModel.Question)
	case e.Settings != nil:
		scope := settings.Scope{Tenant: e.Settings.Tenant, Bank: e.Settings.Bank}
		if invalid := e.Settings.Values.Check(); invalid != nil {
			return nil, fmt.Errorf("%w: this release refuses its settings", ErrLost)
		}
		requests, err = settings.Change(ctx, db, scope, func(s *policy.Settings) { *s = e.Settings.Values })
	case e.Paused != nil:
		err = ledger.SetPaused(ctx, db, *e.Paused)
	case e.Key != nil:
		_, err = access.AddKey(ctx, db, access.Key(*e.Key))
	case e.RevokedKey != "":
		err = access.DeleteKey(ctx, db, e.RevokedKey)
	case e.EndedSession != nil:
		err = access.EndSession(ctx, db, e.EndedSession)
	case e.Import != "":
		err = fmt.Errorf("%w: the import into the bank %q is gone; import its file again", ErrLost, e.Import)
	default:
		err = fmt.Errorf("%w: a later release made it", ErrLost)
	}
	return requests, err
}
