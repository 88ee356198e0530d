//go:build integration && unix

package faults

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
)

// programs is the directory of what build has built.
var programs string

// programsVariable names that directory for a test that runs in a process of its own.
const programsVariable = "FAULT_SUITE_PROGRAMS"

func build(race bool) error {
	worker := []string{"github.com/retaind/retaind/cmd/retaind"}
	if race {
		// serve never runs the embedded NATS server, which is slow to optimise.
		worker = append([]string{"-race", "-gcflags=github.com/nats-io/nats-server/v2/server=-N -l -dwarf=false"}, worker...)
	}
	for name, args := range map[string][]string{
		"retaind":     worker,
		"nats-server": {"github.com/nats-io/nats-server/v2"},
	} {
		args = append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", filepath.Join(programs, name)}, args...)
		if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", name, err, out)
		}
	}
	return nil
}

// newGroup returns a process group that cannot outlive the test. Its leader
// kills it when a pipe from this process closes, as it does however this one ends.
func newGroup(t *testing.T) int {
	leader := exec.Command("/bin/sh", "-c", "trap '' HUP; read -r _; kill -s KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = lifeline.Close()
		_ = leader.Wait() // it kills itself too
	})
	return leader.Process.Pid
}

// A process is a worker or a NATS node.
type process struct {
	cmd    *exec.Cmd
	doomed atomic.Bool // its end is the test's doing
	exited chan struct{}
	err    error // set before exited is closed
}

// launch starts a program, which fails the test if it ends by itself.
func (c *cluster) launch(name string, env []string, program string, args ...string) *process {
	p := &process{cmd: exec.Command(filepath.Join(programs, program), args...), exited: make(chan struct{})}
	log, err := os.OpenFile(filepath.Join(c.logs, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	c.must(err)
	defer log.Close()
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append([]string{}, env...), log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: c.group}
	c.must(p.cmd.Start())
	go func() {
		defer close(p.exited)
		if p.err = p.cmd.Wait(); !p.doomed.Load() {
			c.abort(fmt.Errorf("%s ended by itself (%s); see %s", name, p.cmd.ProcessState, log.Name()))
		}
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p
}

// signal can fail only if the process has ended, which launch reports.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) kill() {
	p.doomed.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// reservePorts returns the first of 15 free ports. A server needs its own again
// after a restart, so they are below those that the system hands out, and a
// listener just before them keeps other runs away.
func reservePorts(t *testing.T) int {
	listen := func(port int) (net.Listener, error) { return net.Listen("tcp", loopback(port)) }
search:
	for range 100 {
		base := 20000 + 16*rand.IntN(700)
		claim, err := listen(base)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		for port := base + 1; port < base+16; port++ {
			l, err := listen(port)
			if err != nil {
				continue search
			}
			_ = l.Close()
		}
		return base + 1
	}
	t.Fatal("found no free ports")
	return 0
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
