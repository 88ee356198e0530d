package dashboard

import (
	"net/http"
	"net/url"
	"strings"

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

func openBank(w http.ResponseWriter, r *http.Request) {
	redirect(w, r, bankURL(r.FormValue("name")))
}

// redirect goes to the overview if a browser could read address as that of another site.
func redirect(w http.ResponseWriter, r *http.Request, address string) {
	odd := func(r rune) bool { return r <= ' ' || r == '\\' }
	if !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.ContainsFunc(address, odd) {
		address = "/"
	}
	http.Redirect(w, r, address, http.StatusSeeOther) //nolint:gosec // checked above
}
