package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/internal/local"
)

// Database returns the URL of a new empty database, which is dropped after the test.
func Database(t testing.TB) string {
	t.Helper()
	return copyOf(t, "template0")
}

func newName() string { return "retaind_test_" + strings.ToLower(rand.Text()) }

func createDatabase(server *url.URL, name, template string) (string, error) {
	database := *server
	database.Path = "/" + name
	return database.String(), execute(server, "CREATE DATABASE "+name+" TEMPLATE "+template+" ENCODING 'UTF8'")
}

func dropDatabase(server *url.URL, name string) error {
	return execute(server, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
}

// A Migrator is a persistence.Store, which this package can't import.
type Migrator interface {
	Migrate(context.Context) (int, error)
	Close()
}

// MigratedDatabase is [Database] with the schema in it. Give it persistence.Open. The
// migrations run once for the test binary, and each test gets a copy.
func MigratedDatabase[S Migrator](t testing.TB, open func(context.Context, string) (S, error)) string {
	t.Helper()
	server, err := shared.get()
	if err != nil {
		t.Fatal(err)
	}
	shared.migrateOnce.Do(func() {
		shared.migrated = newName()
		shared.migrateErr = func() error {
			url, err := createDatabase(server, shared.migrated, "template0")
			if err != nil {
				return err
			}
			store, err := open(context.Background(), url)
			if err != nil {
				return err
			}
			defer store.Close()
			_, err = store.Migrate(context.Background())
			return err
		}()
	})
	if shared.migrateErr != nil {
		t.Fatalf("migrate a test database: %v", shared.migrateErr)
	}
	return copyOf(t, shared.migrated)
}

func copyOf(t testing.TB, template string) string {
	t.Helper()
	server, err := shared.get()
	if err != nil {
		t.Fatal(err)
	}
	name := newName()
	url, err := createDatabase(server, name, template)
	if err != nil {
		t.Fatalf("create a test database: %v", err)
	}
	t.Cleanup(func() {
		if err := dropDatabase(server, name); err != nil {
			t.Errorf("drop the test database: %v", err)
		}
	})
	return url
}

func execute(server *url.URL, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*waitLimit)
	defer cancel()
	conn, err := pgx.Connect(ctx, server.String())
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

var shared sharedPostgres

// sharedPostgres is the test binary's one server.
type sharedPostgres struct {
	managed bool // Main will call stop
	once    sync.Once
	dir     string
	server  *local.Postgres
	url     *url.URL
	err     error

	migrateOnce sync.Once
	migrated    string // the name of the database that tests copy
	migrateErr  error
}

func (s *sharedPostgres) get() (*url.URL, error) {
	if !s.managed {
		return nil, errors.New("call testenv.Main from this package's TestMain")
	}
	s.once.Do(func() { s.url, s.err = s.start() })
	return s.url, s.err
}

func (s *sharedPostgres) start() (_ *url.URL, err error) {
	if given := os.Getenv("TEST_DATABASE_URL"); given != "" {
		u, err := url.Parse(given)
		// A dbname parameter would send every test to that one database.
		if err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") || u.Query().Has("dbname") {
			return nil, errors.New("TEST_DATABASE_URL must look like postgres://user:password@host:5432/database")
		}
		return u, nil
	}
	if s.dir, err = os.MkdirTemp("", "retaind-test-"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*waitLimit)
	defer cancel()
	s.server, err = local.StartPostgres(ctx, local.PostgresConfig{Dir: s.dir, Settings: map[string]string{
		"fsync":            "off",
		"full_page_writes": "off",
		"max_connections":  "400",
		// Each test makes a database and drops it, and these make that cheaper.
		"wal_level": "minimal", "max_wal_senders": "0", "synchronous_commit": "off", "shared_buffers": "64MB",
	}})
	if err != nil {
		return nil, err
	}
	return url.Parse(s.server.URL())
}

func (s *sharedPostgres) stop() error {
	var err error
	if s.server != nil {
		err = s.server.Stop()
	} else if s.migrated != "" {
		err = dropDatabase(s.url, s.migrated)
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}
