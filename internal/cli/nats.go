package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
)

// natsSettings says how to reach NATS, in the variables that the NATS CLI reads.
type natsSettings struct {
	URL       string           `envconfig:"NATS_URL"`   // one or more, with commas between
	Creds     string           `envconfig:"NATS_CREDS"` // a file
	Token     string           `envconfig:"NATS_TOKEN"`
	User      string           `envconfig:"NATS_USER"` // a token, if there is no password
	Password  string           `envconfig:"NATS_PASSWORD"`
	NKey      string           `envconfig:"NATS_NKEY"` // a file
	Cert      string           `envconfig:"NATS_CERT"`
	Key       string           `envconfig:"NATS_KEY"`
	CA        string           `envconfig:"NATS_CA"`
	Domain    string           `envconfig:"NATS_JS_DOMAIN"`
	Namespace memory.Namespace `envconfig:"RETAIND_NAMESPACE"`
	// SourcePrefix is empty, or ends in a dot.
	SourcePrefix string `envconfig:"RETAIND_SOURCE_PREFIX"`
}

func loadNATSSettings() (natsSettings, error) {
	s, err := readNATSSettings()
	if err != nil {
		return s, err
	}
	return s, s.check()
}

// readNATSSettings checks the subjects, and nothing about the connection.
func readNATSSettings() (s natsSettings, err error) {
	if err := envconfig.Process("", &s); err != nil {
		return s, err
	}
	s.URL = cmp.Or(strings.TrimSpace(s.URL), nats.DefaultURL)
	if err := s.Namespace.Check(); err != nil {
		return s, fmt.Errorf("RETAIND_NAMESPACE: %w", err)
	}
	if s.SourcePrefix, err = memory.SubjectPrefix(s.SourcePrefix); err != nil {
		return s, fmt.Errorf("RETAIND_SOURCE_PREFIX %w", err)
	}
	return s, nil
}

func (s natsSettings) check() error {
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
		{s.Password != "" && s.User == "", "NATS_PASSWORD needs NATS_USER"},
		{s.Creds != "" && s.NKey != "", "set NATS_CREDS or NATS_NKEY, not both"},
		{s.Token != "" && s.User != "", "set NATS_TOKEN or NATS_USER, not both"},
		{(s.Cert == "") != (s.Key == ""), "NATS_CERT and NATS_KEY go together"},
	} {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	return s.checkFiles()
}

// checkFiles finds at the start what the client would find only while it
// connects, and then retry for ever.
func (s natsSettings) checkFiles() error {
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
func (s natsSettings) servers() ([]string, error) {
	malformed := errors.New("NATS_URL must look like nats://host:4222 (or tls://, ws://, wss://), " +
		"with commas between servers and special characters in a password percent-encoded")
	var servers []string
	var bare bool
	for server := range strings.SplitSeq(s.URL, ",") {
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

// address is URL without its credentials, for logs and errors.
func (s natsSettings) address() string {
	servers, err := s.servers()
	if err != nil {
		return "an invalid NATS_URL"
	}
	return strings.Join(servers, ",")
}

// connect dials NATS, and from then on reconnects for ever. The caller's
// options come last, and the caller closes the result's Conn.
func (s natsSettings) connect(opts ...nats.Option) (jetstream.JetStream, error) {
	if _, err := s.servers(); err != nil {
		return nil, err
	}
	own, err := s.options()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(s.URL, append(own, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", s.address(), err)
	}
	var js jetstream.JetStream
	timeout := jetstream.WithPublishAsyncTimeout(10 * time.Second)
	if s.Domain == "" {
		js, err = jetstream.New(conn, timeout)
	} else {
		js, err = jetstream.NewWithDomain(conn, s.Domain, timeout)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("use JetStream at %s: %w", s.address(), err)
	}
	return js, nil
}

func (s natsSettings) options() ([]nats.Option, error) {
	opts := []nats.Option{
		nats.Name("retaind"),
		nats.MaxReconnects(-1),
		// Otherwise two refusals in a row, as while credentials rotate, close the connection for good.
		nats.IgnoreAuthErrorAbort(),
	}
	if s.Password != "" {
		opts = append(opts, nats.UserInfo(s.User, s.Password))
	} else if token := cmp.Or(s.Token, s.User); token != "" {
		opts = append(opts, nats.Token(token))
	}
	if s.Creds != "" {
		opts = append(opts, nats.UserCredentials(s.Creds))
	}
	if s.NKey != "" {
		nkey, err := nats.NkeyOptionFromSeed(s.NKey)
		if err != nil {
			return nil, fmt.Errorf("NATS_NKEY: %w", err)
		}
		opts = append(opts, nkey)
	}
	if s.Cert != "" {
		opts = append(opts, nats.ClientCert(s.Cert, s.Key))
	}
	if s.CA != "" {
		opts = append(opts, nats.RootCAs(s.CA))
	}
	return opts, nil
}
