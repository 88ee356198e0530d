package pg

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Parse reads a URL as libpq does, and fills in retaind's defaults. Its errors quote no value.
func Parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx's own error quotes the URL, and can't always find the password in a broken one.
		return nil, errors.New("not a Postgres URL such as postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 10
	}
	c := &config.ConnConfig.Config
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 10*time.Second)
	if c.ValidateConnect == nil && severalHosts(c) {
		c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	// pgx would send these to the server, which knows none of them and refuses the connection.
	p := parameters(c.RuntimeParams)
	if err := errors.Join(p.keepalives(c), p.tlsVersions(c), p.hostAddress(c), p.unsupported()); err != nil {
		return nil, err
	}
	if name := p.take("fallback_application_name"); name != "" {
		p["application_name"] = cmp.Or(p["application_name"], name)
	}
	for _, harmless := range []string{"gsslib", "gssdelegation", "sslcompression", "sslkeylogfile", "load_balance_hosts", "tcp_user_timeout"} {
		delete(p, harmless)
	}
	return config, nil
}

func severalHosts(c *pgconn.Config) bool {
	return slices.ContainsFunc(c.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != c.Host || f.Port != c.Port })
}

// parameters are those of a URL that pgx does not know.
type parameters map[string]string

func (p parameters) take(name string) string {
	defer delete(p, name)
	return p[name]
}

func (p parameters) keepalives(c *pgconn.Config) (problems error) {
	number := func(name, otherwise string) int {
		n, err := strconv.ParseUint(cmp.Or(p.take(name), otherwise), 10, 16)
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("its parameter %s must be a whole number", name))
		}
		return int(n)
	}
	dialer := net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: number("keepalives", "1") != 0, Count: number("keepalives_count", "0"),
		Idle: time.Duration(number("keepalives_idle", "0")) * time.Second, Interval: time.Duration(number("keepalives_interval", "0")) * time.Second,
	}}
	c.DialFunc = dialer.DialContext
	return problems
}

func (p parameters) tlsVersions(c *pgconn.Config) (problems error) {
	version := func(name string) uint16 {
		v, known := map[string]uint16{
			"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
		}[strings.ToLower(p.take(name))]
		if !known {
			problems = errors.Join(problems, fmt.Errorf("its parameter %s must be a version such as TLSv1.3", name))
		}
		return v
	}
	least, most := version("ssl_min_protocol_version"), version("ssl_max_protocol_version")
	for _, way := range append([]*pgconn.FallbackConfig{{TLSConfig: c.TLSConfig}}, c.Fallbacks...) {
		if way.TLSConfig != nil {
			way.TLSConfig.MinVersion, way.TLSConfig.MaxVersion = max(least, tls.VersionTLS12), most
		}
	}
	return problems
}

func (p parameters) hostAddress(c *pgconn.Config) error {
	address := p.take("hostaddr")
	switch {
	case address == "":
		return nil
	case net.ParseIP(address) == nil || severalHosts(c) || strings.HasPrefix(c.Host, "/"):
		return errors.New("its parameter hostaddr must be one IP address, beside one host name")
	}
	c.LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
	return nil
}

// unsupported refuses what asks for a protection that pgx can't give, which must not be dropped in silence.
func (p parameters) unsupported() (problems error) {
	for _, rule := range []struct {
		name  string
		takes []string
	}{{"gssencmode", []string{"disable", "prefer"}}, {"requiressl", []string{"0"}}, {"requirepeer", nil}, {"sslcrl", nil}, {"sslcrldir", nil}} {
		if value := p.take(rule.name); value != "" && !slices.Contains(rule.takes, value) {
			problems = errors.Join(problems, fmt.Errorf("its parameter %s asks for a protection that retaind does not support; remove it, and use sslmode=verify-full", rule.name))
		}
	}
	return problems
}
