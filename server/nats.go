package server

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/internal/env"
	"github.com/retaind/retaind/memory"
)

// NATSConfig says how to reach NATS, in the variables that the NATS CLI reads, and
// which subjects to use there. The zero value is a server on this machine.
type NATSConfig struct {
	URL          string `envconfig:"NATS_URL"`   // one or more, with commas between
	Creds        string `envconfig:"NATS_CREDS"` // a file, as are NKey, Cert, Key and CA
	Token        string `envconfig:"NATS_TOKEN"`
	TokenFile    string `envconfig:"NATS_TOKEN_FILE"` // read for each connection, as is PasswordFile
	User         string `envconfig:"NATS_USER"`       // a token, if there is no password
	Password     string `envconfig:"NATS_PASSWORD"`
	PasswordFile string `envconfig:"NATS_PASSWORD_FILE"`
	NKey         string `envconfig:"NATS_NKEY"`
	Cert         string `envconfig:"NATS_CERT"`
	Key          string `envconfig:"NATS_KEY"`
	CA           string `envconfig:"NATS_CA"`
	InboxPrefix  string `envconfig:"NATS_INBOX_PREFIX"` // in place of _INBOX, for a user who may read only its own replies

	// The remaining fields also apply to [Config.Conn].
	Domain       string           `envconfig:"NATS_JS_DOMAIN"`
	Namespace    memory.Namespace `envconfig:"RETAIND_NAMESPACE"`     // keeps installations on one NATS apart
	SourcePrefix string           `envconfig:"RETAIND_SOURCE_PREFIX"` // the subject in [Config.SourceStream], up to the bank
}

// NATSConfigFromEnv reads and checks the NATS settings alone, for a program that
// publishes and runs no server.
func NATSConfigFromEnv() (NATSConfig, error) {
	var s NATSConfig
	if err := env.Read(&s); err != nil {
		return s, err
	}
	if err := s.checkSubjects(); err != nil {
		return s, err
	}
	return s, s.checkConnection()
}

// checkSubjects also makes SourcePrefix end in a dot, unless it is empty.
func (s *NATSConfig) checkSubjects() (err error) {
	if err := s.Namespace.Check(); err != nil {
		return fmt.Errorf("RETAIND_NAMESPACE: %w", err)
	}
	if s.SourcePrefix, err = memory.SubjectPrefix(s.SourcePrefix); err != nil {
		return fmt.Errorf("RETAIND_SOURCE_PREFIX %w", err)
	}
	return nil
}

func (s NATSConfig) url() string { return cmp.Or(strings.TrimSpace(s.URL), nats.DefaultURL) }

// address is URL without its credentials, for logs and errors.
func (s NATSConfig) address() string {
	servers, err := s.servers()
	if err != nil {
		return "an invalid NATS_URL"
	}
	return strings.Join(servers, ",")
}

// Connect dials NATS, and from then on reconnects for ever. The options override
// those that the config implies. The caller closes the result's Conn.
func (s NATSConfig) Connect(opts ...nats.Option) (jetstream.JetStream, error) {
	if err := s.checkConnection(); err != nil {
		return nil, err
	}
	own, err := s.options()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(s.url(), append(own, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", s.address(), err)
	}
	js, err := s.jetStream(conn)
	if err != nil {
		conn.Close()
	}
	return js, err
}

// connectOrRetry is [NATSConfig.Connect] for a worker: if the server is down, it
// returns a connection that keeps trying, and logs each failure. Refused credentials
// are an error now, and are retried if they are refused later.
func (c Config) connectOrRetry(log zerolog.Logger) (jetstream.JetStream, error) {
	s := c.NATS
	log = log.With().Str("nats", s.address()).Logger()
	opts := []nats.Option{
		checkLink(c.LinkCheck),
		nats.NoCallbacksAfterClientClose(),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn().Err(err).Msg("can't connect to NATS; retrying") }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn().Err(err).Msg("lost the connection to NATS; retrying") }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info().Msg("connected to NATS") }),
		nats.ErrorHandler(logErrors(log, c.NATS.Namespace)),
	}
	js, err := s.Connect(opts...)
	switch {
	case err == nil:
		return js, nil
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return nil, fmt.Errorf("%w; check the credentials in NATS_URL, NATS_CREDS, NATS_NKEY, NATS_TOKEN, or NATS_USER and NATS_PASSWORD", err)
	default:
		return s.Connect(append(opts, nats.RetryOnFailedConnect(true))...)
	}
}

// logErrors counts it as no error if the worker may not subscribe to requests, since that
// permission is optional.
func logErrors(log zerolog.Logger, namespace memory.Namespace) nats.ErrHandler {
	mention := sync.OnceFunc(func() {
		log.Info().Msgf("NATS does not let this worker subscribe to %s>, so it answers recall and context only over HTTP", namespace.API())
	})
	return func(_ *nats.Conn, _ *nats.Subscription, err error) {
		switch text := err.Error(); {
		case strings.Contains(text, `Subscription to "`+namespace.API()):
			mention()
		case strings.Contains(text, `Subscription to "$SRV.`): // These only let tools list the service.
		default:
			log.Error().Err(err).Msg("NATS reports an error")
		}
	}
}

const defaultLinkCheck = 5 * time.Second

// checkLink makes a connection ping at every check, and reconnect when the third ping is
// due with two unanswered. A write that blocks holds up the pings, so it has a limit too.
func checkLink(check time.Duration) nats.Option {
	return func(o *nats.Options) error {
		o.PingInterval, o.MaxPingsOut = check, 2
		o.FlusherTimeout, o.ReconnectOnFlusherError = 2*check, true
		return nil
	}
}

func (s NATSConfig) jetStream(conn *nats.Conn) (js jetstream.JetStream, err error) {
	timeout := jetstream.WithPublishAsyncTimeout(10 * time.Second)
	if s.Domain == "" {
		js, err = jetstream.New(conn, timeout)
	} else {
		js, err = jetstream.NewWithDomain(conn, s.Domain, timeout)
	}
	if err != nil {
		return nil, fmt.Errorf("use JetStream: %w", err)
	}
	return js, nil
}

func (s NATSConfig) options() ([]nats.Option, error) {
	opts := []nats.Option{
		nats.Name("retaind"),
		nats.MaxReconnects(-1),
		checkLink(defaultLinkCheck),
		// Otherwise two refusals in a row, as while credentials rotate, close the connection for good.
		nats.IgnoreAuthErrorAbort(),
	}
	password, passwordErr := s.password().Watch(zerolog.Nop())
	token, tokenErr := s.token().Watch(zerolog.Nop())
	if err := errors.Join(passwordErr, tokenErr); err != nil {
		return nil, err
	}
	switch {
	case s.PasswordFile != "":
		opts = append(opts, nats.UserInfoHandler(func() (string, string) { return s.User, password() }))
	case s.TokenFile != "":
		opts = append(opts, nats.TokenHandler(token))
	case s.Password != "":
		opts = append(opts, nats.UserInfo(s.User, s.Password))
	case s.Token != "" || s.User != "":
		opts = append(opts, nats.Token(cmp.Or(s.Token, s.User)))
	}
	if s.InboxPrefix != "" {
		opts = append(opts, nats.CustomInboxPrefix(s.InboxPrefix))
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
