package dashboard

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// bankURL marks the name with @, because a browser takes a segment such as ".."
// for a step up however it is encoded. Names stay out of form fields too, where
// a browser would change their line breaks.
func bankURL(bank string) string {
	if bank == "" {
		return "/"
	}
	return "/bank/@" + memory.EncodeBank(bank)
}

func settingsURL(s view.Scope) string { return link("/settings", "tenant", s.Tenant, "bank", s.Bank) }

func eventURL(bank, id string) string { return link(bankURL(bank)+"/event", "id", id) }

// itemURL is the page of a fact, an observation or a rejection.
func itemURL(bank, sort string, id int64) string {
	return link(bankURL(bank)+"/"+sort, "id", strconv.FormatInt(id, 10))
}

func storedEventURL(bank string, e view.StoredEvent) string {
	if e.State == "rejected" {
		return itemURL(bank, "rejection", e.Number)
	}
	return eventURL(bank, e.ID)
}

func recalledURL(bank string, r memory.Recalled) string {
	if r.Type == memory.TypeEvent && len(r.Sources) > 0 {
		return eventURL(bank, r.Sources[0].EventID)
	}
	return itemURL(bank, r.Type, r.ID)
}

// subjectURL is the page of what a failed task was about, or empty if it has none.
func subjectURL(f view.DescribedFailure) string {
	switch f.Type {
	case "":
		return ""
	case "mental_model":
		return bankURL(f.Bank) + "#mental-models"
	default:
		return link(bankURL(f.Bank)+"/"+f.Type, "id", f.Subject)
	}
}

// bankOf is the bank that a request names in its path or query, or "" for the fleet.
func bankOf(r *http.Request) (string, error) {
	bank := r.URL.Query().Get("bank")
	if segment := r.PathValue("bank"); segment != "" {
		bank = strings.TrimPrefix(segment, "@")
	} else if !r.URL.Query().Has("bank") {
		return "", nil
	}
	if err := memory.CheckBank(bank); err != nil {
		return "", mistake("That is not a bank: " + err.Error() + ".")
	}
	return bank, nil
}

// link adds pairs of names and values to path, leaving out those that are empty.
func link(path string, pairs ...string) string { return withQuery(path, url.Values{}, pairs) }

// Here is the address of this page with some parameters changed. It drops the cursor, so a
// list starts again at its first page.
func (p *page) Here(pairs ...string) string {
	query := p.request.URL.Query()
	return withQuery(p.request.URL.EscapedPath(), query, append([]string{"cursor", "", "done", "", "n", ""}, pairs...))
}

// Param is a parameter of the page's address.
func (p *page) Param(name string) string { return p.request.URL.Query().Get(name) }

func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// openBank goes to the bank with the name that was typed, or else to those that contain it.
func (d *dashboard) openBank(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	name := r.FormValue("name")
	switch found, err := d.read.HasBank(ctx, name); {
	case err != nil:
		d.fail(w, r, err)
	case found && scopeOf(r).Covers(view.Scope{Bank: name}):
		redirect(w, r, bankURL(name))
	default:
		redirect(w, r, link("/banks", "tenant", scopeOf(r).Tenant, "name", strings.TrimSpace(name)))
	}
}

// proceed goes to the page that the parameter next names, or to the overview if it names none.
func (d *dashboard) proceed(w http.ResponseWriter, r *http.Request) {
	next := r.FormValue("next")
	address, err := url.Parse(next)
	if err != nil {
		next = "/"
	} else if _, pattern := d.pages.Handler(&http.Request{Method: http.MethodGet, URL: address}); !strings.HasPrefix(pattern, "GET ") {
		next = "/"
	}
	redirect(w, r, next)
}

// redirect goes to the overview if a browser could read address as that of another site.
func redirect(w http.ResponseWriter, r *http.Request, address string) {
	odd := func(r rune) bool { return r <= ' ' || r == '\\' }
	if !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.ContainsFunc(address, odd) {
		address = "/"
	}
	http.Redirect(w, r, address, http.StatusSeeOther) //nolint:gosec // checked above
}
