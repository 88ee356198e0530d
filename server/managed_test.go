package server_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/server"
)

// natsFrom starts a server with the given configuration, in which STORE stands for its directory.
func natsFrom(t *testing.T, configuration string) (address string) {
	path := filepath.Join(t.TempDir(), "nats.conf")
	check(t, os.WriteFile(path, []byte(strings.Replace(configuration, "STORE", fmt.Sprintf("store_dir: %q", t.TempDir()), 1)), 0o600))
	options, err := natsserver.ProcessConfigFile(path)
	check(t, err)
	return testenv.NATSWith(t, options)
}

func streamLimits(t *testing.T, c server.Config) map[string]int64 {
	js, err := c.NATS.Connect()
	check(t, err)
	defer js.Conn().Close()
	limits, streams := map[string]int64{}, js.ListStreams(t.Context())
	for info := range streams.Info() {
		limits[info.Config.Name] = info.Config.MaxBytes
	}
	check(t, streams.Err())
	return limits
}

func TestEveryStreamFitsAnAccountThatRequiresByteLimits(t *testing.T) {
	t.Parallel()
	for limits, want := range map[string]int64{"max_file: 64MB": 8 << 20, "max_file: 1GB, disk_max_stream_bytes: 5MB": 5 << 20} {
		t.Run(limits, func(t *testing.T) {
			t.Parallel()
			c := newConfig(t)
			c.NATS.URL = "u:p@" + natsFrom(t, `jetstream { STORE }
				accounts { A { jetstream { max_bytes_required: true, `+limits+` }, users: [{user: u, password: p}] } }`)
			srv, stop := start(t, c)
			remembers(t, srv.Client(), "ana", "Porto")
			stop()
			_, err := server.Migrate(t.Context(), c, server.MigrateOptions{Streams: true}) // as a second start would
			check(t, err)
			got := streamLimits(t, c)
			for name, limit := range got {
				if limit != want || len(got) < 3 {
					t.Errorf("%s, of %d streams, has the limit %d; want %d", name, len(got), limit, want)
				}
			}

			c.StreamMaxBytes = 2 << 30
			if _, err := server.Migrate(t.Context(), c, server.MigrateOptions{Streams: true}); err == nil || !strings.Contains(err.Error(), "lower RETAIND_STREAM_MAX_BYTES") {
				t.Errorf("with a limit that the account can't give, got %v", err)
			}
			c.StreamMaxBytes = 4 << 20
			_, err = server.Migrate(t.Context(), c, server.MigrateOptions{Streams: true})
			if check(t, err); streamLimits(t, c)["RETAIN"] != 4<<20 {
				t.Errorf("the operator's limit was not set: %v", streamLimits(t, c))
			}
		})
	}
}

func TestPullsKeepToTheServersLargestBatch(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	c.NATS.URL = natsFrom(t, `jetstream { STORE, limits { max_request_batch: 2 } }`)
	_, err := server.Migrate(t.Context(), c, server.MigrateOptions{Streams: true})
	check(t, err)
	js, err := c.NATS.Connect()
	check(t, err)
	defer js.Conn().Close()
	for i := range 7 {
		_, err := js.Publish(t.Context(), "retain.bo", fmt.Appendf(nil, "I have %d cats.", i))
		check(t, err)
	}
	c.CreateStreams = false // It must accept the limit that the server has put on its consumers.
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "ana", "Porto")
	testenv.Eventually(t, "every message is stored", func() bool { return retainStream(t, js).State.Msgs == 0 })
}

func retainStream(t *testing.T, js jetstream.JetStream) *jetstream.StreamInfo {
	stream, err := js.Stream(t.Context(), "RETAIN")
	check(t, err)
	return stream.CachedInfo()
}

func TestTheDocumentedPermissionsSufficeInADomain(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/operations.md")
	check(t, err)
	allowed := func(who string) string {
		row := regexp.MustCompile(`(?m)^\| ` + who + ` \|.*`).Find(page)
		return strings.ReplaceAll(strings.Join(regexp.MustCompile("`[^`]+`").FindAllString(string(row), -1), ","), "`", `"`)
	}
	worker, creator := allowed("A worker"), allowed("Whoever creates the streams")
	c := newConfig(t)
	c.NATS.URL = natsFrom(t, `jetstream { STORE, domain: hub }
		accounts { A { jetstream { max_bytes_required: true, max_file: 64MB }, users: [
			{user: worker, password: p, permissions: {subscribe: "_INBOX.>", publish: [`+worker+`]}}
			{user: creator, password: p, permissions: {subscribe: "_INBOX.>", publish: [`+worker+`,`+creator+`]}}] } }`)
	c.NATS.Domain, c.NATS.User, c.NATS.Password = "hub", "creator", "p"
	_, err = server.Migrate(t.Context(), c, server.MigrateOptions{Streams: true})
	check(t, err)
	c.NATS.User, c.CreateStreams = "worker", false
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "ana", "Porto")
}

// A database is a superuser's connection, which lasts for the test.
type database struct {
	*pgx.Conn
	t *testing.T
}

func connect(t *testing.T, url string) database {
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return database{conn, t}
}

func (d database) exec(sql string) {
	d.t.Helper()
	_, err := d.Exec(d.t.Context(), sql)
	check(d.t, err)
}

func (d database) count(rows string, args ...any) (n int) {
	d.t.Helper()
	check(d.t, d.QueryRow(d.t.Context(), "SELECT count(*) FROM "+rows, args...).Scan(&n))
	return n
}

func editURL(t *testing.T, address string, edit func(*url.URL)) string {
	u, err := url.Parse(address)
	check(t, err)
	edit(u)
	return u.String()
}

func withParameters(t *testing.T, address, parameters string) string {
	return editURL(t, address, func(u *url.URL) { u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+parameters, "&") })
}

func TestTablesGoInASchemaOfTheirOwnThatOthersCannotRead(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"in the URL", "on the role"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			c := newConfig(t)
			admin, role := connect(t, c.DatabaseURL), "owner_"+strings.ToLower(rand.Text())
			admin.exec("CREATE ROLE " + role + " LOGIN PASSWORD 'p'; GRANT CREATE ON DATABASE " + admin.Config().Database + " TO " + role)
			defer admin.exec("DROP OWNED BY " + role + "; DROP ROLE " + role)
			// As on Supabase, whatever is made in public is everyone's, and a table there may have one of retaind's names.
			admin.exec("GRANT ALL ON SCHEMA public TO PUBLIC; CREATE TABLE events (theirs int); " +
				"ALTER DEFAULT PRIVILEGES FOR ROLE " + role + " IN SCHEMA public GRANT ALL ON TABLES TO PUBLIC")
			c.DatabaseURL = editURL(t, c.DatabaseURL, func(u *url.URL) { u.User = url.UserPassword(role, "p") })
			if way == "in the URL" {
				c.DatabaseURL = withParameters(t, c.DatabaseURL, "search_path=retaind")
			} else {
				admin.exec("ALTER ROLE " + role + " SET search_path = retaind")
			}
			srv, stop := start(t, c)
			defer stop()
			remembers(t, srv.Client(), "ana", "Porto")
			if stored, public := admin.count("retaind.events"), admin.count("pg_class WHERE relnamespace = 'public'::regnamespace"); stored != 1 || public != 1 {
				t.Errorf("its schema has %d events, and public has %d relations; want 1 of each", stored, public)
			}
			if n := admin.count("pg_class WHERE relnamespace = 'retaind'::regnamespace AND relkind = 'r' AND has_table_privilege('public', oid, 'SELECT')"); n > 0 {
				t.Errorf("anyone may read %d tables", n)
			}
		})
	}
}

func TestLibpqsParametersAreAcceptedOrRefusedByName(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	admin, plain := connect(t, c.DatabaseURL), c.DatabaseURL
	for _, bad := range []string{"keepalives_idle=hush", "gssencmode=require", "sslcrl=hush", "requirepeer=hush", "hostaddr=hush", "ssl_min_protocol_version=hush"} {
		c.DatabaseURL = withParameters(t, plain, bad)
		name, _, _ := strings.Cut(bad, "=")
		if _, err := server.New(t.Context(), c); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want an error with the name and not the value", bad, err)
		}
	}
	c.DatabaseURL = ""
	c.DatabaseURLFile, _ = secretFile(t, withParameters(t, plain, "keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5&tcp_user_timeout=9000&"+
		"gssencmode=disable&sslcompression=0&ssl_min_protocol_version=TLSv1.2&load_balance_hosts=disable&fallback_application_name=managed"))
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "ana", "Porto")
	if admin.count("pg_stat_activity WHERE datname = current_database() AND application_name = 'managed'") == 0 {
		t.Error("no connection has the application's name")
	}
}
