package dashboard

import (
	"context"
	"embed"
	"html/template"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// Config is what the dashboard shows and acts on.
type Config struct {
	Store  *persistence.Store
	Worker *consumer.Worker
	// Token, unless it is empty, or else a key, must be given to sign in.
	Token string
	Keys  *auth.Keyring
	Log   zerolog.Logger
}

const (
	contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	pageTimeout    = 20 * time.Second
	actionTimeout  = 5 * time.Minute
	backlogTimeout = 2 * time.Second
	maxFormBytes   = 256 << 10 // enough for the longest mental_models, percent-encoded
)

var (
	//go:embed templates static
	files embed.FS
	// The templates are parsed on first use, because most workers never show a page.
	templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
	})
)

type dashboard struct {
	Config
	read  browse.Reader
	pages *http.ServeMux // those that need a session
}

// routes lists the pages and the buttons, each with what it needs from access.go.
func (d *dashboard) routes() []route {
	return []route{
		{read, "GET /{$}", d.show("overview", d.overview)},
		{read, "GET /banks", d.show("banks", d.banks)},
		{read, "GET /failures", d.show("failures", d.failures)},
		{read, "GET /operations", d.show("operations", d.operations)},
		{admin, "GET /replay", d.show("replay", d.confirmReplay)},
		{read, "GET /bank/{bank}", d.show("bank", d.bank)},
		{read, "GET /bank/{bank}/context", d.show("context", d.contextBlock)},
		{read, "POST /bank/{bank}/reflect", d.show("reflect", d.reflect)},
		{read, "GET /bank/{bank}/events", d.show("events", d.events)},
		{read, "GET /bank/{bank}/event", d.show("event", d.event)},
		{read, "GET /bank/{bank}/rejection", d.show("event", d.rejection)},
		{read, "GET /bank/{bank}/facts", d.show("facts", d.facts)},
		{read, "GET /bank/{bank}/fact", d.show("fact", d.fact)},
		{read, "GET /bank/{bank}/observation", d.show("observation", d.observation)},
		{read, "GET /open", d.openBank},
		{read, "GET /tenants", d.show("tenants", d.tenants)},
		{read, "GET /spend", d.show("spend", d.spend)},
		{admin, "GET /keys", d.show("keys", d.keys)},
		{read, "GET /settings", d.show("settings", d.settings)},
		{write, "POST /flush", d.act(d.flush)},
		{write, "POST /delete", d.act(d.deleteItem)},
		{write, "POST /correct", d.act(d.correctFact)},
		{admin, "POST /wake", d.act(d.wake)},
		{admin, "POST /replay", d.act(d.replay)},
		{admin, "POST /pause", d.act(d.setPaused(true))},
		{admin, "POST /resume", d.act(d.setPaused(false))},
		{admin, "POST /keys", d.show("newkey", d.createKey)},
		{admin, "POST /keys/revoke", d.revokeKey},
		{admin, "POST /settings", d.changeSetting},
	}
}

// New returns the dashboard, to be served at the root.
func New(c Config) http.Handler {
	pages := http.NewServeMux()
	d := &dashboard{c, browse.New(c.Store), pages}
	for _, route := range d.routes() {
		pages.Handle(route.pattern, d.admit(route))
	}
	pages.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { d.fail(w, r, persistence.ErrNotFound) })

	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /signin", d.proceed)
	mux.HandleFunc("POST /signin", d.signIn)
	mux.HandleFunc("POST /signout", d.signOut)
	mux.Handle("/", d.requireSession(pages))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if !storable(r) {
			d.fail(w, r, mistake("The address must be well encoded, as UTF-8 without NUL."))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func storable(r *http.Request) bool {
	ok := r.ParseForm() == nil
	for _, values := range r.Form {
		for _, value := range values {
			ok = ok && memory.Clean(value) == value
		}
	}
	return ok
}

// A page is what every template is given.
type page struct {
	Name string
	// Status is that of the page's bank, or else of its tenant, or else of the fleet.
	view.Status
	NoBroker bool
	SignedIn bool
	Notice   string
	// Retry has the browser load the page again shortly.
	Retry bool
	// Data is what only this page's template needs.
	Data any

	request *http.Request
}

// show serves the template with the given name, after load has read its data.
func (d *dashboard) show(name string, load func(context.Context, *page) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		timeout := pageTimeout
		if r.Method == http.MethodPost {
			timeout = actionTimeout
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		p := &page{Name: name, SignedIn: d.Token != "", Notice: notice(r), request: r}
		bank, err := bankOf(r)
		if err == nil && bank != "" && name != "settings" { // A bank may have settings before its first event.
			err = d.checkExists(ctx, bank)
		}
		if err == nil {
			p.Status, err = d.read.StatusOf(ctx, scopeOf(r))
		}
		if err == nil {
			p.Data, err = load(ctx, p)
		}
		if err != nil {
			d.fail(w, r, err)
			return
		}
		d.render(w, http.StatusOK, p)
	}
}

func (d *dashboard) render(w http.ResponseWriter, status int, p *page) {
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, p.Name+".html", p); err != nil {
		d.Log.Error().Err(err).Str("page", p.Name).Msg("dashboard failed")
		http.Error(w, "The page could not be drawn. The worker's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, inert(html.String())) // This fails only if the visitor has gone.
}
