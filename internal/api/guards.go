package api

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
)

// guardPaths refuses a path that ServeMux would tidy and redirect, since that
// turns a DELETE of the document ".." into one of its bank. Outside the API,
// where people type addresses, it does redirect a GET.
func guardPaths(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		escaped := r.URL.EscapedPath()
		switch tidy := path.Clean("/" + escaped); {
		case escaped == tidy:
			next.ServeHTTP(w, r)
		case r.Method == http.MethodGet && !inAPI(escaped) && !inAPI(tidy):
			http.Redirect(w, r, strings.TrimSuffix(tidy+"?"+r.URL.RawQuery, "?"), http.StatusFound) //nolint:gosec // A clean path stays on this site.
		default:
			errNoRoute.write(w)
		}
	})
}

func inAPI(path string) bool { return strings.HasPrefix(path+"/", "/v1/") }

// sentPath is the path as the client escaped it. EscapedPath alone would escape it anew if
// any character came unescaped, and so turn %2F into a slash.
func sentPath(r *http.Request) string { return cmp.Or(r.URL.RawPath, r.URL.EscapedPath()) }

// refuseForeign keeps other sites from reaching the API through the operator's browser.
// With a token they can't read anything, so only their changes are refused. With no token,
// it also refuses other machines.
func (s *server) refuseForeign(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		judged := *r
		if s.Token == "" {
			// Another site can point its own name at 127.0.0.1 (DNS rebinding), and would
			// then pass the origin check.
			if !namesThisMachine(r.Host) || fromAnotherMachine(r) {
				refuse(http.StatusForbidden, "foreign_host",
					"with no token, only localhost and loopback addresses are served: use one, or set RETAIND_API_TOKEN on the worker").write(w)
				return
			}
			if followsLink := r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"; !followsLink {
				judged.Method = http.MethodPost // Check a read as strictly as a change.
			}
		}
		if origins.Check(&judged) != nil {
			refuse(http.StatusForbidden, "cross_site",
				"requests from the pages of other sites are refused: call the API from a server, or type the dashboard's address").write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func namesThisMachine(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	addr, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && addr.IsLoopback()
}

// fromAnotherMachine matters where a program serves the handler on a port of its
// own, which [Listen] has not checked. A request with no IP address, as over a Unix
// socket, is from this machine.
func fromAnotherMachine(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && !peer.Addr().IsLoopback()
}
