//go:build integration && unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/internal/local"
	"github.com/retaind/retaind/internal/testenv"
)

const databaseName = "retaind"

// A postgres is a primary or a replica.
type postgres struct {
	*local.Postgres
	config  local.PostgresConfig
	address string
}

// startPostgres starts a new server, which is a replica if it is given a URL.
func (c *cluster) startPostgres(replicaOf string) *postgres {
	port := c.port + postgresPorts + len(c.servers)%2
	p := &postgres{address: loopback(port), config: local.PostgresConfig{
		Dir: filepath.Join(c.disk, fmt.Sprint("postgres-", len(c.servers))), Port: port, ReplicaOf: replicaOf,
		// Processes die here, and the machine does not, so what is written is safe.
		Settings: map[string]string{"fsync": "off", "full_page_writes": "off", "max_wal_size": "256MB", "wal_keep_size": "128MB"},
	}}
	c.boot(p)
	c.servers = append(c.servers, p)
	return p
}

func (c *cluster) boot(p *postgres) {
	server, err := local.StartPostgres(c.ctx, p.config)
	c.must(err)
	p.Postgres = server
}

// halt sends a server SIGINT for a clean shutdown, or SIGQUIT for one that takes crash recovery.
func (c *cluster) halt(p *postgres, signal syscall.Signal) {
	file, err := os.ReadFile(filepath.Join(p.config.Dir, "cluster", "data", "postmaster.pid"))
	c.must(err)
	first, _, _ := strings.Cut(string(file), "\n")
	pid, err := strconv.Atoi(first)
	c.must(err)
	c.must(syscall.Kill(pid, signal))
	c.must(p.Stop())
}

func (c *cluster) createDatabase() {
	c.primary = c.startPostgres("")
	database, err := url.Parse(c.primary.URL())
	c.must(err)
	c.database = *database
	c.sql(c.primary, "CREATE DATABASE "+databaseName)
	if c.extras && !value[bool](c, c.primary, `SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector')`) {
		c.must(errors.New("this run needs pgvector: set RETAIND_POSTGRES_BIN to the programs of a Postgres that has it"))
	}
}

func (c *cluster) databaseURL(address, name string) string {
	u := c.database
	u.Host, u.Path = address, name
	return u.String()
}

func (c *cluster) connected(p *postgres, database string, do func(*pgx.Conn) error) {
	var conn *pgx.Conn
	c.retry("connect to Postgres", waitLimit, func(ctx context.Context) (err error) {
		conn, err = pgx.Connect(ctx, c.databaseURL(p.address, database))
		return err
	})
	defer conn.Close(c.ctx)
	c.must(do(conn))
}

// sql runs statements as the server's administrator.
func (c *cluster) sql(p *postgres, statements ...string) {
	c.connected(p, "postgres", func(conn *pgx.Conn) error {
		for _, statement := range statements {
			if _, err := conn.Exec(c.ctx, statement); err != nil {
				return fmt.Errorf("%s: %w", statement, err)
			}
		}
		return nil
	})
}

func value[T any](c *cluster, p *postgres, query string, args ...any) (v T) {
	c.connected(p, "postgres", func(conn *pgx.Conn) error { return conn.QueryRow(c.ctx, query, args...).Scan(&v) })
	return v
}

// awaitSQL waits until a query gives true.
func (c *cluster) awaitSQL(p *postgres, what, query string, args ...any) {
	c.connected(p, "postgres", func(conn *pgx.Conn) error {
		c.retry(what, waitLimit, func(ctx context.Context) error {
			var met bool
			if err := conn.QueryRow(ctx, query, args...).Scan(&met); err != nil || met {
				return err
			}
			return errors.New("it did not happen")
		})
		return nil
	})
}

// failOver makes a streaming replica, holds its stream while meanwhile runs, and promotes it.
// The old primary crashes, or else turns read-only and stays up until the workers have left it.
func (c *cluster) failOver(crash bool, meanwhile func()) {
	old, stream := c.primary, testenv.Proxy(c.t, c.primary.address)
	replica := c.startPostgres(c.databaseURL(stream.Addr(), "postgres"))
	c.awaitSQL(replica, "the replica streams", `SELECT EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')`)
	c.trouble(wentBack, anyWorker, func() {
		written := value[string](c, old, `SELECT pg_current_wal_flush_lsn()::text`)
		c.awaitSQL(replica, "the replica catches up", `SELECT pg_last_wal_receive_lsn() >= $1::text::pg_lsn`, written)
		stream.Cut()
		meanwhile()
		if crash {
			c.halt(old, syscall.SIGQUIT)
		} else {
			c.sql(old, `ALTER SYSTEM SET default_transaction_read_only = on`, `SELECT pg_reload_conf()`)
		}
		c.sql(replica, `SELECT pg_promote(false)`)
		c.awaitSQL(replica, "the replica is promoted", `SELECT NOT pg_is_in_recovery()`)
		c.primary = replica
		for _, l := range c.links {
			l.postgres.Redirect(replica.address)
		}
	})
	if !crash {
		c.trouble(cutOff, anyWorker, func() {
			c.awaitSQL(old, "the workers leave the read-only server", `SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = $1)`, databaseName)
			c.halt(old, syscall.SIGQUIT)
		})
	}
	c.must(os.RemoveAll(old.config.Dir))
}

// restore dumps the database, and puts that dump in its place once meanwhile has run.
func (c *cluster) restore(meanwhile func()) {
	dump := filepath.Join(c.dir, "dump")
	run := func(program, database string, args ...string) {
		args = append(args, "--dbname", c.databaseURL(c.primary.address, database))
		if out, err := exec.CommandContext(c.ctx, c.primary.Program(program), args...).CombinedOutput(); err != nil {
			c.must(fmt.Errorf("%s: %w: %s", program, err, out))
		}
	}
	c.trouble(wentBack, anyWorker, func() {
		run("pg_dump", databaseName, "--format=custom", "--compress=0", "--no-sync", "--file", dump)
		meanwhile()
		c.sql(c.primary, `CREATE DATABASE restored`)
		run("pg_restore", "restored", "--single-transaction", dump)
		for _, l := range c.links { // a worker that starts with no database would exit
			l.postgres.Cut()
			defer l.postgres.Restore()
		}
		c.sql(c.primary, `DROP DATABASE `+databaseName+` WITH (FORCE)`, `ALTER DATABASE restored RENAME TO `+databaseName)
	})
}

func (s *strike) stopPostgres(signal syscall.Signal) {
	s.trouble(cutOff, anyWorker, func() {
		s.halt(s.primary, signal)
		s.linger(500 * time.Millisecond)
		s.boot(s.primary)
	})
}

// cutLink parts one worker from Postgres, at times for longer than its leases.
func (s *strike) cutLink() {
	link := s.links[s.random.IntN(len(s.links))].postgres
	s.trouble(cutOff, anyWorker, func() { // its seat may change hands meanwhile
		link.Cut()
		defer link.Restore()
		s.linger([]time.Duration{s.lease / 10, s.lease / 2, 2 * s.lease}[s.random.IntN(3)])
	})
}

// readVectors reads what no route shows but an export.
func (c *cluster) readVectors() map[int64][]float32 {
	vectors := map[int64][]float32{}
	c.connected(c.primary, databaseName, func(conn *pgx.Conn) error {
		var id int64
		var vector []float32
		rows, _ := conn.Query(c.ctx, `SELECT id, vector::real[] FROM embeddings`) // ForEachRow reports the error
		_, err := pgx.ForEachRow(rows, []any{&id, &vector}, func() error {
			vectors[id], vector = vector, nil
			return nil
		})
		return err
	})
	return vectors
}
