package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
)

// checkConnection checks the address and the credentials, without dialing.
func (s NATSConfig) checkConnection() error {
	if s.InboxPrefix != "" && nats.CustomInboxPrefix(s.InboxPrefix)(new(nats.Options)) != nil {
		return errors.New("NATS_INBOX_PREFIX must be a subject with no wildcard and no dot at its end, such as _INBOX_acme")
	}
	if _, err := s.servers(); err != nil {
		return err
	}
	if strings.ContainsAny(s.Domain, ".*> \t\r\n") {
		return errors.New("NATS_JS_DOMAIN must be one word, without '.', '*' or '>'")
	}
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{s.password().IsSet() && s.User == "", "NATS_PASSWORD needs NATS_USER"},
		{s.Creds != "" && s.NKey != "", "set NATS_CREDS or NATS_NKEY, not both"},
		{s.token().IsSet() && s.User != "", "set NATS_TOKEN or NATS_USER, not both"},
		{(s.Cert == "") != (s.Key == ""), "NATS_CERT and NATS_KEY go together"},
	} {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	return errors.Join(s.checkFiles(), checkSecrets(s.token(), s.password()))
}

// checkFiles reads the files now. The NATS client would read them only while it
// connects, and would retry a bad one for ever.
func (s NATSConfig) checkFiles() error {
	for _, file := range []struct{ variable, path string }{
		{"NATS_CREDS", s.Creds}, {"NATS_NKEY", s.NKey}, {"NATS_CERT", s.Cert}, {"NATS_KEY", s.Key}, {"NATS_CA", s.CA},
	} {
		if file.path == "" {
			continue
		}
		if _, err := os.ReadFile(file.path); err != nil {
			// Unwrapping drops the path, which may be the secret itself, pasted by mistake.
			return fmt.Errorf("%s must name a readable file: %w", file.variable, errors.Unwrap(err))
		}
	}
	if s.Creds != "" {
		var o nats.Options
		err := nats.UserCredentials(s.Creds)(&o)
		if err == nil {
			_, err = o.SignatureCB(nil)
		}
		if err != nil {
			return fmt.Errorf("NATS_CREDS is not a credentials file: %w", err)
		}
	}
	if s.NKey != "" {
		if _, err := nats.NkeyOptionFromSeed(s.NKey); err != nil {
			return fmt.Errorf("NATS_NKEY is not a user's seed file: %w", err)
		}
	}
	if s.Cert != "" {
		if _, err := tls.LoadX509KeyPair(s.Cert, s.Key); err != nil {
			return fmt.Errorf("NATS_CERT and NATS_KEY are not a key pair: %w", err)
		}
	}
	if s.CA != "" {
		if err := nats.RootCAs(s.CA)(new(nats.Options)); err != nil {
			return fmt.Errorf("NATS_CA: %w", err)
		}
	}
	return nil
}

// servers returns the addresses in URL without their credentials. Its error
// quotes nothing: in a malformed URL, any part may be a piece of the password.
func (s NATSConfig) servers() ([]string, error) {
	malformed := errors.New("NATS_URL must look like nats://host:4222 (or tls://, ws://, wss://), " +
		"with commas between servers and special characters in a password percent-encoded")
	var servers []string
	var bare bool
	for server := range strings.SplitSeq(s.url(), ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		if !strings.Contains(server, "://") {
			// After a server with no credentials, this is the tail of a password with a comma.
			if bare && strings.Contains(server, "@") {
				return nil, malformed
			}
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, malformed
		}
		switch u.Scheme {
		case "nats", "tls", "ws", "wss":
		default:
			return nil, malformed
		}
		bare = bare || u.User == nil
		servers = append(servers, u.Scheme+"://"+u.Host)
	}
	if len(servers) == 0 {
		return nil, malformed
	}
	return servers, nil
}
