package api

import (
	_ "embed"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/dashboard"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// Config is what the API serves.
type Config struct {
	Store     *persistence.Store
	Worker    *consumer.Worker
	JetStream jetstream.JetStream
	Namespace memory.Namespace
	// RetainPrefix is the subject of retain events, up to the bank. Empty means
	// that of the Namespace.
	RetainPrefix string
	// Token, or a key, is required of every request but health probes. If it is empty,
	// only programs on this machine and the dashboard's own pages are served.
	Token string
	// Keys checks keys. If it is nil, the API makes one that nothing keeps fresh.
	Keys *auth.Keyring
	// Metrics serves /metrics. It may be nil.
	Metrics http.Handler
	Log     zerolog.Logger
}

// How long a request may take. Changes get longer, as forgetting or replaying a
// large bank touches all of it.
const (
	readTimeout   = 30 * time.Second
	changeTimeout = 5 * time.Minute
	probeTimeout  = 2 * time.Second
	recoveryWait  = 10 * time.Second
)

//go:embed openapi.yaml
var openAPI []byte

type server struct {
	Config
	read browse.Reader
}

// A route is one operation of the API.
type route struct {
	// need is one of those in access.go. A route that states none is open to nobody.
	need    auth.Need
	pattern string
	// query names the parameters it takes. Others are refused, because a
	// mistyped filter that was ignored would select everything.
	query  string
	status int
	handle func(*request) (any, error)
}

// needsPostgres is false of the routes that use only NATS.
func (r route) needsPostgres() bool {
	return !strings.HasSuffix(r.pattern, "/retain") && !strings.HasSuffix(r.pattern, "/consolidate") && !strings.HasSuffix(r.pattern, "/outcomes")
}

func (s *server) routes() []route {
	const (
		bank   = "/v1/banks/{bank}"
		paging = " limit cursor"
	)
	return []route{
		{readOwn, "GET /v1/status", "", http.StatusOK, s.status},
		{readOwn, "GET /v1/usage", "tenant by kind since until" + paging, http.StatusOK, list(s.read.ListUsage)},
		{read, "GET /v1/activity", "minutes", http.StatusOK, s.activity},
		{readOwn, "GET /v1/banks", "tenant state" + paging, http.StatusOK, list(s.read.ListBanks, bankStates...)},
		{readOwn, "GET /v1/operations", "tenant state kind cause" + paging, http.StatusOK, list(s.read.ListOperations, operationStates...)},
		{readOwn, "GET /v1/failures", "tenant kind cause since until" + paging, http.StatusOK, list(s.read.ListFailures)},
		{readOwn, "GET /v1/mental-models", "tenant" + paging, http.StatusOK, list(s.read.ListMentalModels)},
		{readOwn, "GET /v1/outcomes", "tenant after limit wait", http.StatusOK, s.outcomes},
		{adminOwn, "POST /v1/wake", "tenant", http.StatusOK, s.wake},
		{adminOwn, "POST /v1/replay", "tenant", http.StatusOK, s.replay},
		{admin, "POST /v1/pause", "", http.StatusOK, s.setPaused(true)},
		{admin, "POST /v1/resume", "", http.StatusOK, s.setPaused(false)},

		{read, "GET /v1/settings", "", http.StatusOK, s.settings},
		{admin, "PATCH /v1/settings", "", http.StatusOK, s.changeSettings},
		{read, "GET /v1/tenants/{tenant}/settings", "", http.StatusOK, s.settings},
		{admin, "PATCH /v1/tenants/{tenant}/settings", "", http.StatusOK, s.changeSettings},
		{read, "GET " + bank + "/settings", "", http.StatusOK, s.settings},
		{admin, "PATCH " + bank + "/settings", "", http.StatusOK, s.changeSettings},

		{adminOwn, "POST /v1/keys", "", http.StatusCreated, s.createKey},
		{adminOwn, "GET /v1/keys", "tenant" + paging, http.StatusOK, list(s.read.ListKeys)},
		{adminOwn, "DELETE /v1/keys/{id}", "", http.StatusNoContent, s.revokeKey},
		{readOwn, "GET /v1/tenants", "tenant" + paging, http.StatusOK, list(s.read.ListTenants)},
		{read, "GET /v1/tenants/{tenant}", "", http.StatusOK, s.status},
		{admin, "DELETE /v1/tenants/{tenant}", "", http.StatusOK, s.forgetTenant},
		{admin, "GET /v1/tenants/{tenant}/export", "", http.StatusOK, s.export},

		{read, "GET " + bank, "", http.StatusOK, s.status},
		{admin, "DELETE " + bank, "", http.StatusOK, s.forget},
		{write, "DELETE " + bank + "/documents/{id}", "", http.StatusOK, s.forget},
		{write, "POST " + bank + "/retain", "", http.StatusAccepted, s.retain},
		{read, "GET " + bank + "/recall", "q query limit max_tokens types tags since until", http.StatusOK, s.recallByQuery},
		{read, "POST " + bank + "/recall", "", http.StatusOK, s.recallByBody},
		{read, "GET " + bank + "/context", "q query max_tokens tags", http.StatusOK, s.contextByQuery},
		{read, "POST " + bank + "/context", "", http.StatusOK, s.contextByBody},
		{read, "POST " + bank + "/reflect", "", http.StatusOK, s.reflect},
		{read, "GET " + bank + "/events", "state cause document_id since" + paging, http.StatusOK, list(s.read.ListEvents, eventStates...)},
		{read, "GET " + bank + "/events/{id}", "", http.StatusOK, s.event},
		{write, "DELETE " + bank + "/events/{id}", "", http.StatusOK, s.deleteEvent},
		{read, "GET " + bank + "/facts/{id}", "", http.StatusOK, numbered("fact", s.read.GetFact)},
		{write, "PATCH " + bank + "/facts/{id}", "", http.StatusOK, s.correctFact},
		{write, "DELETE " + bank + "/facts/{id}", "", http.StatusOK, numbered("fact", s.Worker.DeleteFact)},
		{read, "GET " + bank + "/observations/{id}", "", http.StatusOK, numbered("observation", s.read.GetObservation)},
		{write, "DELETE " + bank + "/observations/{id}", "", http.StatusOK, numbered("observation", s.Worker.DeleteObservation)},
		{read, "GET " + bank + "/facts", "state observation" + paging, http.StatusOK, list(s.read.ListFacts, factStates...)},
		{read, "GET " + bank + "/observations", "state ids" + paging, http.StatusOK, list(s.read.ListObservations, observationStates...)},
		{read, "GET " + bank + "/operations", "state kind cause" + paging, http.StatusOK, list(s.read.ListOperations, operationStates...)},
		{read, "GET " + bank + "/failures", "kind cause since until" + paging, http.StatusOK, list(s.read.ListFailures)},
		{read, "GET " + bank + "/usage", "by kind since until" + paging, http.StatusOK, list(s.read.ListUsage)},
		{read, "GET " + bank + "/outcomes", "after limit wait", http.StatusOK, s.outcomes},
		{write, "POST " + bank + "/consolidate", "", http.StatusAccepted, s.consolidate},
		{write, "POST " + bank + "/flush", "", http.StatusAccepted, s.flush},
		{admin, "GET " + bank + "/export", "", http.StatusOK, s.export},
		{admin, "POST " + bank + "/import", "", http.StatusOK, s.importBank},
		{admin, "POST " + bank + "/rebuild", "", http.StatusOK, s.rebuild},
		{admin, "POST " + bank + "/wake", "", http.StatusOK, s.wake},
		{admin, "POST " + bank + "/replay", "", http.StatusOK, s.replay},
		{read, "GET " + bank + "/mental-models", paging, http.StatusOK, list(s.read.ListMentalModels)},
		{write, "PUT " + bank + "/mental-models/{name}", "", http.StatusOK, s.define},
		{read, "GET " + bank + "/mental-models/{name}", "", http.StatusOK, s.mentalModel},
		{write, "DELETE " + bank + "/mental-models/{name}", "", http.StatusNoContent, s.deleteMentalModel},
	}
}

// New returns the API, with the dashboard at its root.
func New(c Config) http.Handler {
	if c.RetainPrefix == "" {
		c.RetainPrefix = c.Namespace.Retain()
	}
	if c.Keys == nil {
		c.Keys = auth.NewKeyring(c.Store, c.Worker)
	}
	s := &server{c, browse.New(c.Store)}

	guarded := http.NewServeMux()
	router := s.router()
	guarded.Handle("/v1/", s.identify(router))
	tools := s.identify(s.serveMCP(router))
	guarded.Handle("/mcp", tools)
	guarded.Handle("/mcp/", tools)
	guarded.HandleFunc("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI)
	})
	if c.Metrics != nil {
		guarded.Handle("GET /metrics", s.fleetOnly(c.Metrics))
	}
	guarded.Handle("/", dashboard.New(dashboard.Config{Store: c.Store, Worker: c.Worker, Token: c.Token, Keys: c.Keys, Log: c.Log}))

	root := http.NewServeMux()
	root.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, healthy) })
	root.HandleFunc("GET /readyz", s.ready)
	root.Handle("/", s.refuseForeign(guarded))
	return guardPaths(root)
}

// router serves the routes, and answers an unknown path or method with a JSON error.
func (s *server) router() http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range s.routes() {
		mux.Handle(route.pattern, s.serve(route))
		method, path, _ := strings.Cut(route.pattern, " ")
		methods[path] = append(methods[path], method)
	}
	for path, allowed := range methods {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			refuse(http.StatusMethodNotAllowed, "method_not_allowed", "%s takes %s", path, strings.Join(allowed, ", ")).write(w)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { errNoRoute.write(w) })

	// ServeMux mistakes a segment that is just %2F for a trailing slash. So it
	// routes on the path as it was sent, and newRequest unescapes the names.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = sentPath(r), ""
		mux.ServeHTTP(w, r)
	})
}
