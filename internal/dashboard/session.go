package dashboard

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/retaind/retaind/internal/auth"
)

const (
	sessionCookie = "retaind_session"
	sessionLength = 12 * time.Hour
)

// digest hides a secret. The cookie is a random secret, and Postgres knows its session by
// the digest. The digest depends on the token, so a new token signs everyone out.
func (d *dashboard) digest(secret string) []byte {
	mac := hmac.New(sha256.New, []byte(d.Token))
	mac.Write([]byte(secret))
	return mac.Sum(nil)
}

// visitor returns who is behind a request, or [auth.ErrUnknown]. That is the holder of a
// bearer token that a proxy in front has added, or else of the session's token or key.
func (d *dashboard) visitor(r *http.Request) (auth.Caller, error) {
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	if err := d.Worker.Recovered(ctx); err != nil {
		return auth.Caller{}, err
	}
	secret := strings.TrimSpace(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	caller, err := d.Keys.Identify(ctx, d.Token, secret)
	cookies := r.CookiesNamed(sessionCookie)
	if !errors.Is(err, auth.ErrUnknown) || len(cookies) == 0 {
		return caller, err
	}
	switch key, live, err := d.Store.FindSession(ctx, d.digest(cookies[0].Value)); {
	case !live:
		return auth.Caller{}, cmp.Or(err, auth.ErrUnknown)
	case key == "":
		return auth.Fleet(), nil
	default:
		return d.Keys.Resume(ctx, key)
	}
}

func (d *dashboard) requireSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch caller, err := d.visitor(r); {
		case err == nil:
			next.ServeHTTP(w, r.WithContext(auth.WithCaller(r.Context(), caller)))
		case !errors.Is(err, auth.ErrUnknown):
			d.fail(w, r, err)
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
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	caller, err := d.Keys.Identify(ctx, d.Token, strings.TrimSpace(r.PostFormValue("token")))
	if errors.Is(err, auth.ErrUnknown) {
		d.askForToken(w, r, r.FormValue("next"), "That is not the token, nor a key.")
		return
	}
	secret := rand.Text()
	if err == nil {
		err = d.Store.StartSession(ctx, d.digest(secret), caller.KeyID, sessionLength)
	}
	if err != nil {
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
		if err := d.Worker.EndSession(ctx, d.digest(cookie.Value)); err != nil {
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
