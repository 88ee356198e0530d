package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/retaind/retaind/internal/testenv"
)

// natsFixture sets up servers, files and variables for one test.
type natsFixture struct{ *testing.T }

type natsEnv = map[string]string

func (f natsFixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// load reads the settings from env alone.
func (f natsFixture) load(env natsEnv) (NATSConfig, error) {
	for field := range reflect.TypeFor[NATSConfig]().Fields() {
		name := field.Tag.Get("envconfig")
		f.Setenv(name, env[name])
	}
	return NATSConfigFromEnv()
}

func (f natsFixture) file(content []byte) string {
	path := filepath.Join(f.TempDir(), "file")
	f.ok(os.WriteFile(path, content, 0o600))
	return path
}

func (f natsFixture) nkey(kind nkeys.PrefixByte) (pair nkeys.KeyPair, public string, seed []byte) {
	pair, err := nkeys.CreatePair(kind)
	f.ok(err)
	public, err = pair.PublicKey()
	f.ok(err)
	seed, err = pair.Seed()
	f.ok(err)
	return pair, public, seed
}

func (f natsFixture) operatorMode() (*server.Options, natsEnv) {
	operator, operatorID, _ := f.nkey(nkeys.PrefixByteOperator)
	account, accountID, _ := f.nkey(nkeys.PrefixByteAccount)
	_, userID, seed := f.nkey(nkeys.PrefixByteUser)
	accountJWT, err := jwt.NewAccountClaims(accountID).Encode(operator)
	f.ok(err)
	userJWT, err := jwt.NewUserClaims(userID).Encode(account)
	f.ok(err)
	creds, err := jwt.FormatUserConfig(userJWT, seed)
	f.ok(err)
	resolver := &server.MemAccResolver{}
	f.ok(resolver.Store(accountID, accountJWT))
	return &server.Options{TrustedKeys: []string{operatorID}, AccountResolver: resolver}, natsEnv{"NATS_CREDS": f.file(creds)}
}

// mutualTLS uses one self-signed certificate as the server's, the client's and the authority's.
func (f natsFixture) mutualTLS() (*server.Options, natsEnv) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.ok(err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	f.ok(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	f.ok(err)
	certFile := f.file(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))
	keyFile := f.file(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	config, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: certFile, KeyFile: keyFile, CaFile: certFile})
	f.ok(err)
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return &server.Options{TLSConfig: config}, natsEnv{"NATS_CERT": certFile, "NATS_KEY": keyFile, "NATS_CA": certFile}
}

func TestEachNATSAuthMethodOpensAServerThatIsOtherwiseClosed(t *testing.T) {
	for name, setUp := range map[string]func(natsFixture) (*server.Options, natsEnv){
		"token": func(natsFixture) (*server.Options, natsEnv) {
			return &server.Options{Authorization: "hunter2"}, natsEnv{"NATS_TOKEN": "hunter2"}
		},
		"token as the user": func(natsFixture) (*server.Options, natsEnv) {
			return &server.Options{Authorization: "hunter2"}, natsEnv{"NATS_USER": "hunter2"}
		},
		"password": func(natsFixture) (*server.Options, natsEnv) {
			return &server.Options{Username: "u", Password: "hunter2"}, natsEnv{"NATS_USER": "u", "NATS_PASSWORD": "hunter2"}
		},
		"password in the URL": func(natsFixture) (*server.Options, natsEnv) {
			return &server.Options{Username: "u", Password: "hunter,2"}, natsEnv{"NATS_URL": "nats://u:hunter%2C2@"}
		},
		"nkey": func(f natsFixture) (*server.Options, natsEnv) {
			_, public, seed := f.nkey(nkeys.PrefixByteUser)
			return &server.Options{Nkeys: []*server.NkeyUser{{Nkey: public}}}, natsEnv{"NATS_NKEY": f.file(seed)}
		},
		"credentials file": natsFixture.operatorMode,
		"mutual TLS":       natsFixture.mutualTLS,
	} {
		t.Run(name, func(t *testing.T) {
			f := natsFixture{t}
			opts, env := setUp(f)
			addr := testenv.NATSWith(t, opts)

			_, err := NATSConfig{URL: "nats://wrong:hunter3@" + addr}.Connect(nats.Timeout(time.Minute))
			if err == nil || !strings.Contains(err.Error(), "nats://"+addr) || strings.Contains(err.Error(), "hunter") {
				t.Errorf("with wrong credentials got %v, want an error with the address and no secret", err)
			}

			env["NATS_URL"] += addr
			settings, err := f.load(env)
			f.ok(err)
			js, err := settings.Connect(nats.Timeout(time.Minute))
			f.ok(err)
			defer js.Conn().Close()
			f.ok(js.Conn().Flush())
		})
	}
}

func TestNATSDomainChoosesTheJetStream(t *testing.T) {
	f := natsFixture{t}
	addr := testenv.NATSWith(t, &server.Options{JetStream: true, JetStreamDomain: "hub", StoreDir: t.TempDir()})
	for domain, exists := range map[string]bool{"hub": true, "elsewhere": false} {
		settings, err := f.load(natsEnv{"NATS_URL": addr, "NATS_JS_DOMAIN": domain})
		f.ok(err)
		js, err := settings.Connect(nats.Timeout(time.Minute))
		f.ok(err)
		t.Cleanup(js.Conn().Close)
		if _, err := js.AccountInfo(t.Context()); (err == nil) != exists {
			t.Errorf("domain %s: got %v", domain, err)
		}
	}
}

func TestNATSConnectionOutlastsALongOutage(t *testing.T) {
	t.Parallel()
	proxy := testenv.Proxy(t, strings.TrimPrefix(testenv.NATS(t), "nats://"))
	failures := make(chan struct{}, 2*nats.DefaultMaxReconnect)
	js, err := NATSConfig{URL: proxy.Addr()}.Connect(nats.Timeout(time.Minute), nats.CustomReconnectDelay(func(int) time.Duration {
		select {
		case failures <- struct{}{}:
		default:
		}
		return time.Millisecond
	}))
	natsFixture{t}.ok(err)
	defer js.Conn().Close()
	proxy.Cut()
	testenv.Eventually(t, "twice the client's usual number of tries", func() bool { return len(failures) == cap(failures) })
	proxy.Restore()
	testenv.Eventually(t, "a reconnection", js.Conn().IsConnected)
}

func TestBadNATSSettingIsNamedWithoutItsValue(t *testing.T) {
	junk := natsFixture{t}.file([]byte("hunter2"))
	for _, test := range []struct {
		want string
		env  natsEnv
	}{
		{"NATS_URL", natsEnv{"NATS_URL": "http://u:hunter2@localhost"}},
		{"NATS_URL", natsEnv{"NATS_URL": "nats://u:hunter2%@localhost"}},
		{"NATS_URL", natsEnv{"NATS_URL": "nats://hunter2/x@localhost"}},
		{"NATS_URL", natsEnv{"NATS_URL": "nats://hunter2#x@localhost"}},
		{"NATS_URL", natsEnv{"NATS_URL": "nats://hunter2,x@localhost"}},
		{"NATS_URL", natsEnv{"NATS_URL": "nats://u:hunter2"}},
		{"NATS_URL", natsEnv{"NATS_URL": ","}},
		{"NATS_USER", natsEnv{"NATS_PASSWORD": "hunter2"}},
		{"NATS_TOKEN", natsEnv{"NATS_TOKEN": "hunter2", "NATS_USER": "u"}},
		{"NATS_CREDS", natsEnv{"NATS_CREDS": "hunter2"}},
		{"NATS_CREDS", natsEnv{"NATS_CREDS": junk}},
		{"not both", natsEnv{"NATS_CREDS": junk, "NATS_NKEY": junk}},
		{"NATS_NKEY", natsEnv{"NATS_NKEY": "hunter2"}},
		{"NATS_NKEY", natsEnv{"NATS_NKEY": junk}},
		{"NATS_KEY", natsEnv{"NATS_CERT": junk}},
		{"NATS_CERT", natsEnv{"NATS_CERT": junk, "NATS_KEY": junk}},
		{"NATS_CA", natsEnv{"NATS_CA": junk}},
		{"NATS_JS_DOMAIN", natsEnv{"NATS_JS_DOMAIN": "a.>"}},
		{"RETAIND_NAMESPACE", natsEnv{"RETAIND_NAMESPACE": "a.b"}},
	} {
		_, err := natsFixture{t}.load(test.env)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v: got %v, want an error with %q and no secret", test.env, err, test.want)
		}
	}
}

func TestNATSAddressHasNoCredentials(t *testing.T) {
	for url, want := range map[string]string{
		"":                                   "nats://127.0.0.1:4222",
		"hunter2@a:1":                        "nats://a:1",
		"tls://u:hunter2@a:1, hunter2@[::1]": "tls://a:1,nats://[::1]",
		"wss://a/nats?token=hunter2":         "wss://a",
	} {
		settings, err := natsFixture{t}.load(natsEnv{"NATS_URL": url})
		if got := settings.address(); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", url, got, err, want)
		}
	}
}
