package dashboard

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"
)

const (
	sessionCookie = "retaind_session"
	sessionLength = 12 * time.Hour
	// fleetKey is the key of a session that was started with the fleet's token.
	fleetKey = ""
)

// digest hides a secret. The cookie is a random secret, and Postgres knows its session by
// the digest. The digest depends on the token, so a new token signs everyone out.
func (d *dashboard) digest(secret string) []byte {
	mac := hmac.New(sha256.New, []byte(d.Token))
	mac.Write([]byte(secret))
	return mac.Sum(nil)
}

// keyOf returns the key that a visitor's secret proves them to hold, if it is one.
func (d *dashboard) keyOf(secret string) (key string, ok bool) {
	return fleetKey, hmac.Equal(d.digest(strings.TrimSpace(secret)), d.digest(d.Token))
}

// visitor returns the key behind a request. That is its session's, or one that a proxy
// in front has added as a bearer token.
func (d *dashboard) visitor(r *http.Request) (key string, ok bool, err error) {
	if d.Token == "" {
		return fleetKey, true, nil
	}
	if secret, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); found {
		if key, ok := d.keyOf(secret); ok {
			return key, true, nil
		}
	}
	cookies := r.CookiesNamed(sessionCookie)
	if len(cookies) == 0 {
		return "", false, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	return d.Store.FindSession(ctx, d.digest(cookies[0].Value))
}

func (d *dashboard) requireSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key, ok, err := d.visitor(r); {
		case err != nil:
			d.fail(w, r, err)
		case ok && key == fleetKey: // The pages show every bank, so no narrower key may see them.
			next.ServeHTTP(w, r)
		case r.Method == http.MethodGet:
			d.askForToken(w, r, r.URL.RequestURI(), "")
		default:
			d.askForToken(w, r, "/", "Sign in, then try that again.")
		}
	})
}

func (d *dashboard) askForToken(w http.ResponseWriter, r *http.Request, next, problem string) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="retaind"`)
	d.render(w, http.StatusUnauthorized, &page{Name: "signin", Data: struct{ Next, Problem string }{next, problem}, request: r})
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	if d.Token == "" {
		d.proceed(w, r)
		return
	}
	key, ok := d.keyOf(r.PostFormValue("token"))
	if !ok {
		d.askForToken(w, r, r.FormValue("next"), "That is not the token.")
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	secret := rand.Text()
	if err := d.Store.StartSession(ctx, d.digest(secret), key, sessionLength); err != nil {
		d.fail(w, r, err)
		return
	}
	setSession(w, r, secret, sessionLength)
	d.proceed(w, r)
}

// signOut leaves the cookie in place if Postgres fails, so that the visitor can try again.
func (d *dashboard) signOut(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		if err := d.Store.EndSession(ctx, d.digest(cookie.Value)); err != nil {
			d.fail(w, r, err)
			return
		}
	}
	setSession(w, r, "", -time.Second)
	redirect(w, r, "/")
}

func setSession(w http.ResponseWriter, r *http.Request, value string, age time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure whenever the browser is on HTTPS
		Name: sessionCookie, Value: value, Path: "/", MaxAge: int(age.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}
