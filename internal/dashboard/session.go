package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	sessionCookie = "retaind_session"
	sessionLength = 12 * time.Hour
)

// sign returns a signature made with the token, so that a cookie need not hold the token
// itself. Every worker with the token accepts it, and a new token signs everyone out.
func sign(token, expiry string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(sessionCookie + " " + expiry))
	return expiry + "." + hex.EncodeToString(mac.Sum(nil))
}

func (d *dashboard) isToken(given string) bool {
	return hmac.Equal([]byte(sign(strings.TrimSpace(given), "")), []byte(sign(d.Token, "")))
}

// admits accepts a session cookie, or the token itself, which a proxy in front may add.
func (d *dashboard) admits(r *http.Request) bool {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); d.Token == "" || ok && d.isToken(token) {
		return true
	}
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return false
	}
	expiry, _, _ := strings.Cut(cookie.Value, ".")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	return err == nil && time.Now().Unix() < seconds && hmac.Equal([]byte(cookie.Value), []byte(sign(d.Token, expiry)))
}

func (d *dashboard) requireSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case d.admits(r):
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
	next := r.FormValue("next")
	if d.Token != "" && !d.isToken(r.PostFormValue("token")) {
		d.askForToken(w, r, next, "That is not the token.")
		return
	}
	setSession(w, r, sign(d.Token, strconv.FormatInt(time.Now().Add(sessionLength).Unix(), 10)), sessionLength)
	d.proceed(w, r)
}

func signOut(w http.ResponseWriter, r *http.Request) {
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
