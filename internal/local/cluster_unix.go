//go:build unix

package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// startedByUs shows in postmaster.opts when this package started the server.
const startedByUs = "cluster_name=retaind"

// A cluster is the files of one Postgres, and the means to run programs on them.
type cluster struct {
	dir     string   // the claimed directory
	home    *os.File // its cluster/, locked and inherited by every child
	log     *os.File
	install installation
	account account
}

func runPostgres(ctx context.Context, dir string, cfg PostgresConfig) (_ *Postgres, err error) {
	if _, err := os.Stat(shell); err != nil {
		return nil, fmt.Errorf("it needs a shell, which the image for production lacks: build the image with --target demo (%w)", err)
	}
	c := &cluster{dir: dir}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.close())
		}
	}()
	if err := c.open(ctx); err != nil {
		return nil, err
	}
	if err := c.create(ctx, cfg); err != nil {
		return nil, err
	}
	password, err := os.ReadFile(filepath.Join(dir, "password"))
	if err != nil {
		return nil, err
	}
	server, port, err := c.listen(ctx, cfg)
	if err != nil {
		return nil, err
	}
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword("postgres", strings.TrimSpace(string(password))),
		Host:     net.JoinHostPort(loopback, strconv.Itoa(port)),
		Path:     "postgres",
		RawQuery: "sslmode=disable",
	}
	return &Postgres{url: u.String(), bin: c.install.bin, stop: func() error {
		return errors.Join(c.explain("stop local Postgres", server.stop()), c.close())
	}}, nil
}

func (c *cluster) path(elem ...string) string {
	return filepath.Join(c.dir, "cluster", filepath.Join(elem...))
}

func (c *cluster) open(ctx context.Context) (err error) {
	if err := os.MkdirAll(c.path(), 0o700); err != nil {
		return err
	}
	if c.home, err = os.Open(c.path()); err != nil {
		return err
	}
	// If the last user was killed, its Postgres may still be shutting down.
	wait, cancel := context.WithTimeout(ctx, 2*stopTimeout)
	defer cancel()
	if err := poll(wait, func() (bool, error) { return tryLock(c.home) }); err != nil {
		return fmt.Errorf("wait for the previous Postgres in %s to exit: %w", c.dir, err)
	}
	const flags = os.O_CREATE | os.O_TRUNC | os.O_WRONLY | os.O_APPEND
	if c.log, err = os.OpenFile(filepath.Join(c.dir, "postgres.log"), flags, 0o600); err != nil {
		return err
	}
	major, err := os.ReadFile(c.path("data", "PG_VERSION"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if c.install, err = findPostgres(ctx, strings.TrimSpace(string(major))); err != nil {
		return err
	}
	if c.account, err = chooseAccount(ctx, c.install.bin); err != nil {
		return err
	}
	return c.account.own(c.path())
}

func (c *cluster) close() error {
	var errs []error
	for _, f := range []*os.File{c.home, c.log} {
		if f != nil {
			errs = append(errs, f.Close())
		}
	}
	if c.install.release != nil {
		errs = append(errs, c.install.release())
	}
	return errors.Join(errs...)
}

// create makes a cluster unless there is data. The data directory gets its name
// last, so a crash leaves either a whole cluster or none.
func (c *cluster) create(ctx context.Context, cfg PostgresConfig) error {
	if _, err := os.Stat(c.path("data")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var err error
	if durable := cfg.Settings["fsync"] != "off"; cfg.ReplicaOf == "" {
		err = c.createEmpty(ctx, durable)
	} else {
		err = c.createReplica(ctx, cfg.ReplicaOf, durable)
	}
	if err != nil {
		return err
	}
	if err := os.Rename(c.path("init"), c.path("data")); err != nil {
		return err
	}
	return c.home.Sync()
}

func (c *cluster) createEmpty(ctx context.Context, durable bool) error {
	password := rand.Text() + "\n"
	for _, path := range []string{filepath.Join(c.dir, "password"), c.path("pwfile")} {
		if err := writeSecret(path, password); err != nil {
			return err
		}
	}
	if err := c.account.own(c.path("pwfile")); err != nil {
		return err
	}
	var err error
	// Plain C comes last: it knows the case of ASCII letters only.
	for _, locale := range []string{"C.UTF-8", "en_US.UTF-8", "C"} {
		err = c.fill(ctx, "initdb", durable, []string{
			"--encoding=UTF8", "--locale", locale, "--username=postgres", "--auth=scram-sha-256",
			"--pwfile", filepath.Join(c.account.pathTo(c.home), "pwfile"),
		})
		if err == nil || !strings.Contains(err.Error(), "locale") {
			break
		}
	}
	return errors.Join(err, os.Remove(c.path("pwfile")))
}

func (c *cluster) createReplica(ctx context.Context, of string, durable bool) error {
	primary, err := url.Parse(of)
	if err != nil {
		return errors.New("the primary's address is not a URL") // its error would quote the password
	}
	password, _ := primary.User.Password()
	if err := writeSecret(filepath.Join(c.dir, "password"), password+"\n"); err != nil {
		return err
	}
	primary.User = url.User(primary.User.Username())
	return c.fill(ctx, "pg_basebackup", durable,
		[]string{"--dbname", primary.String(), "--checkpoint=fast", "--no-manifest", "--write-recovery-conf"}, "PGPASSWORD="+password)
}

// fill runs a program that writes a cluster's files, under their temporary name.
func (c *cluster) fill(ctx context.Context, program string, durable bool, args []string, env ...string) error {
	if err := os.RemoveAll(c.path("init")); err != nil {
		return err
	}
	args = append(args, "--pgdata", filepath.Join(c.account.pathTo(c.home), "init"))
	if !durable {
		args = append(args, "--no-sync")
	}
	filler, err := c.start(program, args, env...)
	if err != nil {
		return err
	}
	select {
	case <-filler.exited:
		return c.explain(program, filler.stop())
	case <-ctx.Done():
		_ = filler.stop() // it reports the interruption as a failure
		return ctx.Err()
	}
}

// listen starts the server. A free port can be taken between our choice and
// the server's bind, so one that we chose gets a few tries.
func (c *cluster) listen(ctx context.Context, cfg PostgresConfig) (*child, int, error) {
	for try := 1; ; try++ {
		port, err := availablePort(cfg.Port)
		if err != nil {
			return nil, 0, err
		}
		server, err := c.serve(ctx, port, cfg.Settings)
		if err == nil || cfg.Port != 0 || try == 5 || !strings.Contains(err.Error(), "could not bind") {
			return server, port, err
		}
	}
}

func (c *cluster) serve(ctx context.Context, port int, settings map[string]string) (*child, error) {
	if err := c.removeStalePID(); err != nil {
		return nil, err
	}
	args := []string{"-D", filepath.Join(c.account.pathTo(c.home), "data")}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "-c", name+"="+settings[name])
	}
	args = append(args, "-p", strconv.Itoa(port), "-h", loopback, "-k", "", "-c", startedByUs)
	server, err := c.start("postgres", args)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, func() (bool, error) {
		select {
		case <-server.exited:
			return false, c.explain("postgres", errors.New(server.cmd.ProcessState.String()))
		default:
			return c.ready(server.cmd.Process.Pid), nil
		}
	})
	if err != nil {
		_ = server.stop() // err has the cause
		return nil, err
	}
	return server, nil
}

// removeStalePID removes the pid file that a power cut leaves, since Postgres refuses to
// start if any process of its user has that id. Our lock on cluster/ proves that a server
// which we started is gone. It proves nothing about one started by hand.
func (c *cluster) removeStalePID() error {
	options, err := os.ReadFile(c.path("data", "postmaster.opts"))
	if err == nil && strings.Contains(string(options), startedByUs) {
		err = os.Remove(c.path("data", "postmaster.pid"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// ready reads the status line of postmaster.pid, as pg_ctl does.
func (c *cluster) ready(pid int) bool {
	content, err := os.ReadFile(c.path("data", "postmaster.pid"))
	lines := strings.Split(string(content), "\n")
	return err == nil && len(lines) > 7 && lines[0] == strconv.Itoa(pid) && strings.TrimSpace(lines[7]) == "ready"
}

func (c *cluster) start(program string, args []string, env ...string) (*child, error) {
	if err := c.log.Truncate(0); err != nil {
		return nil, err
	}
	cmd := c.account.command(filepath.Join(c.install.bin, program), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env...), c.log, c.log
	cmd.ExtraFiles = []*os.File{c.home}
	return startChild(cmd)
}

// explain adds the log's reason to the failure of a program. It leaves out
// statements and details, which may quote stored text.
func (c *cluster) explain(what string, err error) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(c.log.Name()) // without it the error is only less helpful
	var reasons []string
	for line := range strings.Lines(string(log)) {
		for _, mark := range []string{"FATAL:", "PANIC:", "error:", "could not bind", "postgres:"} {
			if i := strings.Index(line, mark); i >= 0 {
				reasons = append(reasons, strings.Join(strings.Fields(line[i:]), " "))
				break
			}
		}
	}
	reasons = append(reasons[max(0, len(reasons)-3):], "see "+c.log.Name())
	return fmt.Errorf("%s: %w: %s", what, err, strings.Join(reasons, "; "))
}

func writeSecret(path, secret string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(secret)
	return errors.Join(err, f.Sync(), f.Close())
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}
