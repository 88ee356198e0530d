package dashboard

import (
	"context"
	"errors"
	"net/http"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

// A problem is an error in the visitor's request, which is shown to them.
type problem struct {
	Status  int
	Message string
	// Name is a bank that does not exist, and Similar are banks whose names contain it.
	Name    string
	Similar []view.Bank
}

func (p *problem) Error() string { return p.Message }

func mistake(message string) error { return &problem{Status: http.StatusBadRequest, Message: message} }

// checkExists keeps a mistyped name from showing as a healthy bank with no work.
func (d *dashboard) checkExists(ctx context.Context, bank string) error {
	if found, err := d.read.HasBank(ctx, bank); err != nil || found {
		return err
	}
	f := view.FilterOf(auth.CallerOf(ctx).Scope)
	f.Name, f.Limit = bank, glanceRows
	similar, err := d.read.ListBanks(ctx, f)
	if err != nil {
		return err
	}
	return &problem{http.StatusNotFound, "There is no such bank. A bank exists once a worker has stored its first event.", bank, similar.Items}
}

// fail shows an error. If it is not the visitor's and the request only reads, the page
// retries by itself, so that a dashboard left open outlasts an outage.
func (d *dashboard) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := &page{Name: "problem", request: r}
	shown, known := errors.AsType[*problem](err)
	denied, isDenied := errors.AsType[auth.Denied](err)
	switch {
	case known:
	case isDenied:
		shown = &problem{Status: http.StatusForbidden, Message: "That is not allowed: " + denied.Error() + "."}
	case errors.Is(err, persistence.ErrNotKept):
		shown = &problem{Status: http.StatusServiceUnavailable, Message: "Check NATS: " + persistence.ErrNotKept.Error() + "."}
	case errors.Is(err, persistence.ErrNotFound):
		shown = &problem{Status: http.StatusNotFound, Message: "There is nothing at this address."}
	default:
		shown = &problem{Status: http.StatusServiceUnavailable, Message: "That failed. Check that the worker can reach Postgres and NATS; its log says more."}
		p.Retry = r.Method == http.MethodGet
		if r.Context().Err() == nil {
			d.Log.Warn().Err(err).Str("route", r.Pattern).Msg("dashboard failed")
		}
	}
	p.Data = shown
	d.render(w, shown.Status, p)
}
