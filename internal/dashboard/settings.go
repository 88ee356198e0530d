package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/settings"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

var settingHelp = map[string]string{
	"daily_tokens":  "The tokens of one UTC day. 0 is no limit.",
	"max_in_flight": "The most model calls at once. 0 is no limit.",
	"paused":        "Stops model calls. Events are still stored, and can be recalled.",
	"batch_wait":    "How long work waits to share a call, such as 90s or 5m.",
	"keep_for":      "The age at which events are deleted for good, such as 90d. 0 keeps them.",
	"instructions":  "Text that steers extraction and consolidation.",
	"mental_models": `Templates that each bank gets, such as {"home": "Where do they live?"}.`,
}

// A settingRow is one setting of the page's scope.
type settingRow struct {
	Name, Help string
	// InForce is the value in words, and Level is where it comes from.
	InForce, Level string
	// Text is the scope's own value if IsSet, and otherwise the one in force.
	Text      string
	IsSet     bool
	MayChange bool
}

func (d *dashboard) settings(ctx context.Context, p *page) (any, error) {
	var data struct {
		Rows []settingRow
		// Above has the wider scopes whose settings the visitor may read.
		Above []view.Scope
	}
	scope := p.Scope()
	all, err := settings.Read(ctx, d.Worker, p.Caller(), scope)
	if err != nil {
		return nil, err
	}
	for _, name := range view.SettingNames() {
		s := all[name]
		row := settingRow{
			Name: name, Help: settingHelp[name], InForce: all.Describe(name), Level: s.Level,
			Text: view.SettingText(s.Value), IsSet: s.Own != nil, MayChange: settings.MayChange(p.Caller(), scope, name),
		}
		if row.IsSet {
			row.Text = view.SettingText(s.Own)
		}
		data.Rows = append(data.Rows, row)
	}
	if tenant := (view.Scope{Tenant: memory.TenantOf(scope.Bank)}); !tenant.IsFleet() && p.MayRead(tenant) {
		data.Above = append(data.Above, tenant)
	}
	if !scope.IsFleet() && p.MayRead(view.Scope{}) {
		data.Above = append(data.Above, view.Scope{})
	}
	return data, nil
}

// changeSetting gives the named setting the form's value, or clears it.
func (d *dashboard) changeSetting(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), actionTimeout)
	defer cancel()
	scope, name, done := scopeOf(r), r.PostFormValue("name"), "set"
	patch := view.SettingsPatch{name: view.SettingFromText(name, typed(r, "value"))}
	if r.PostForm.Has("clear") {
		patch[name], done = json.RawMessage("null"), "clear"
	}
	err := settings.Change(ctx, d.Worker, auth.CallerOf(ctx), scope, patch)
	if bad, ok := errors.AsType[settings.Invalid](err); ok {
		err = mistake("That can't be saved: " + bad.Error() + ".")
	}
	if err != nil {
		d.fail(w, r, err)
		return
	}
	redirect(w, r, link("/settings", "tenant", scope.Tenant, "bank", scope.Bank, "done", done))
}

// typed returns a form's text as it was typed. A browser sends each line break as CRLF.
func typed(r *http.Request, field string) string {
	return strings.ReplaceAll(r.PostFormValue(field), "\r\n", "\n")
}
