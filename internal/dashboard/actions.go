package dashboard

import (
	"context"
	"net/http"
	"strconv"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
)

// An action is what a button does. It returns how many things it touched.
type action func(ctx context.Context, r *http.Request, bank string) (int, error)

// act runs an action, and then sends the reader to a page that reports it, so
// that reloading does not run it again.
func (d *dashboard) act(run action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), actionTimeout)
		defer cancel()
		scope := scopeOf(r)
		n, err := run(ctx, r, scope.Bank)
		if err != nil {
			d.fail(w, r, err)
			return
		}
		if found, err := d.read.HasBank(ctx, scope.Bank); err == nil && !found {
			scope.Bank = "" // Its last item was deleted, and its page with it.
		}
		redirect(w, r, link(bankURL(scope.Bank), "tenant", scope.Tenant, "done", r.URL.Path[1:], "n", strconv.Itoa(n)))
	}
}

// notice reports the action that redirected to this page. It never repeats text from the
// URL, which anyone could have written.
func notice(r *http.Request) string {
	n, _ := strconv.ParseInt(r.FormValue("n"), 10, 64)
	return map[string]string{
		"flush":   "Flushed. What this bank has been sent no longer waits to batch.",
		"delete":  "Deleted, with " + view.Plural(n, "fact") + ".",
		"correct": "Corrected the fact. Its observations are being derived again.",
		"wake":    "Woke " + view.Plural(n, "operation") + ".",
		"replay":  "Reopened " + view.Plural(n, "task") + ".",
		"revoke":  "Revoked the key.",
		"set":     "Saved the setting. It applies on every worker.",
		"clear":   "Cleared the setting, so the level above decides.",
		"pause":   "Paused the fleet.",
		"resume":  "Resumed the fleet.",
	}[r.FormValue("done")]
}

func (d *dashboard) flush(ctx context.Context, _ *http.Request, bank string) (int, error) {
	if bank == "" {
		return 0, mistake("Flush a bank from its own page.")
	}
	return 0, d.Worker.Flush(ctx, bank)
}

func (d *dashboard) wake(ctx context.Context, r *http.Request, bank string) (int, error) {
	if tenant := scopeOf(r).Tenant; tenant != "" || !auth.CallerOf(ctx).Scope.IsFleet() {
		return d.Worker.WakeWithin(ctx, tenant, bank)
	}
	return d.Worker.Wake(ctx, bank)
}

func (d *dashboard) setPaused(paused bool) action {
	return func(ctx context.Context, _ *http.Request, _ string) (int, error) {
		// This stops every bank, whichever one the address names.
		if _, err := (auth.Need{Access: auth.Admin}).Admit(auth.CallerOf(ctx), view.Scope{}); err != nil {
			return 0, err
		}
		return 0, d.Worker.SetPaused(ctx, paused)
	}
}
