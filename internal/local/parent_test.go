//go:build unix

package local

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const parentVariable = "RETAIND_TEST_PARENT_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(parentVariable); dir != "" {
		if err := actAsParent(dir); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// actAsParent behaves like retaind: after Ctrl-C it still uses Postgres, here
// until its input ends.
func actAsParent(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	p, err := StartPostgres(ctx, PostgresConfig{Dir: dir, Settings: quick})
	if err != nil {
		return err
	}
	fmt.Println(p.URL())
	<-ctx.Done()
	fmt.Println("draining")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return p.Stop()
}

// A parent is another process that calls StartPostgres.
type parent struct {
	*exec.Cmd
	in  io.Closer
	out *bufio.Scanner
}

func parentCommand(dir string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), parentVariable+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func startParent(t *testing.T, cmd *exec.Cmd) parent {
	t.Helper()
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	p := parent{cmd, in, bufio.NewScanner(out)}
	t.Cleanup(p.kill)
	return p
}

func (p parent) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (p parent) expect(t *testing.T, prefix string) string {
	t.Helper()
	if !p.out.Scan() || !strings.HasPrefix(p.out.Text(), prefix) {
		t.Fatalf("the parent said %q, want %q", p.out.Text(), prefix)
	}
	return p.out.Text()
}

func (p parent) interrupt(t *testing.T) {
	t.Helper()
	must(t, syscall.Kill(-p.Process.Pid, syscall.SIGINT))
	p.expect(t, "draining")
}

func eventually(t *testing.T, what string, cond func() (bool, error)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := poll(ctx, cond); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

// awaitExit waits until no process holds the lock that all of Postgres inherits.
func awaitExit(t *testing.T, dir string) {
	t.Helper()
	home, err := os.Open(filepath.Join(dir, "cluster"))
	must(t, err)
	defer home.Close()
	eventually(t, "Postgres exits", func() (bool, error) { return tryLock(home) })
}

func TestPostgresEndsWithAKilledParentAndKeepsItsData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startParent(t, parentCommand(dir))
	query(t, p.expect(t, "postgres://"), "CREATE TABLE kept AS SELECT 42 AS n")
	p.kill()

	p = startParent(t, parentCommand(dir)) // at once, while the old server may still run
	if got := query(t, p.expect(t, "postgres://"), "SELECT n FROM kept"); got != "42" {
		t.Errorf("got %q", got)
	}
	p.kill()
	awaitExit(t, dir)
	if _, err := os.Stat(filepath.Join(dir, "cluster", "data", "postmaster.pid")); !os.IsNotExist(err) {
		t.Errorf("Postgres did not shut down cleanly: its pid file gives %v", err)
	}
}

func TestParentKilledDuringInitdbLeavesADirectoryThatWorks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startParent(t, parentCommand(dir))
	eventually(t, "initdb runs", func() (bool, error) { return inInitdb(dir), nil })
	p.kill()
	query(t, startPostgres(t, PostgresConfig{Dir: dir}).URL(), "SELECT 1")
}

func TestCtrlCLeavesPostgresUpUntilStop(t *testing.T) {
	t.Parallel()
	p := startParent(t, parentCommand(t.TempDir()))
	database := p.expect(t, "postgres://")
	p.interrupt(t)
	query(t, database, "SELECT 1")
	must(t, p.in.Close())
	must(t, p.Wait())
}

// Not parallel: a program cannot run while a concurrent fork holds it open for writing.
func TestPostgresRunsForAnOrdinaryUserWithAnOddDirAndLocale(t *testing.T) {
	home, err := os.MkdirTemp("", "retaind-user-") // t.TempDir is closed to other users
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	program, err := os.ReadFile(os.Args[0])
	must(t, err)

	const dir = "it's my $data/pg"
	cmd := parentCommand(dir)
	cmd.Path, cmd.Dir = filepath.Join(home, "parent"), home
	must(t, os.WriteFile(cmd.Path, program, 0o755))
	cmd.Env = append(cmd.Env, "LC_ALL=xx_XX.ISO-8859-1", "PGDATA=/nowhere", "PGPORT=1")
	if os.Geteuid() == 0 {
		must(t, os.Chown(home, 65534, 65534))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
		cmd.Env = append(cmd.Env, binVariable+"=") // root's choice may be out of the user's reach
	}
	p := startParent(t, cmd)
	if got := query(t, p.expect(t, "postgres://"), "SHOW server_encoding"); got != "UTF8" {
		t.Errorf("the encoding is %s", got)
	}
	p.kill()
	awaitExit(t, filepath.Join(home, dir))
}
