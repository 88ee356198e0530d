//go:build unix

package local

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

const stopTimeout = 30 * time.Second

// shell runs the watchdog. initdb needs it too.
const shell = "/bin/sh"

// watchdog says when it is ready, waits for the end of its input, and stops
// its process group. SIGINT is Postgres's fast shutdown. SIGTERM goes first
// for a program that has no handlers yet and has inherited an ignored SIGINT.
const watchdog = `trap '' TERM INT HUP PIPE; echo; read -r _; kill -s TERM 0; kill -s INT 0`

// A child is a program that cannot outlive this process.
//
// It shares a process group with a watchdog, whose input is a pipe from this
// process. The kernel closes that pipe however this process ends. Having a
// group of its own also keeps the child from the terminal's Ctrl-C.
type child struct {
	cmd      *exec.Cmd
	exited   chan struct{}
	err      error // set before exited is closed
	watchdog *exec.Cmd
	lifeline io.Closer
}

func startChild(cmd *exec.Cmd) (*child, error) {
	c := &child{cmd: cmd, exited: make(chan struct{})}
	if err := c.startWatchdog(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, c.watchdog.Process.Pid
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, c.lifeline.Close(), c.watchdog.Wait())
	}
	go func() {
		c.err = cmd.Wait()
		close(c.exited)
	}()
	return c, nil
}

func (c *child) startWatchdog() (err error) {
	c.watchdog = exec.Command(shell, "-c", watchdog, "retaind-watchdog")
	c.watchdog.Env = []string{}
	c.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if c.lifeline, err = c.watchdog.StdinPipe(); err != nil {
		return err
	}
	ready, err := c.watchdog.StdoutPipe()
	if err != nil {
		return errors.Join(err, c.lifeline.Close())
	}
	if err := c.watchdog.Start(); err != nil {
		return err
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return errors.Join(err, c.lifeline.Close(), c.watchdog.Wait())
	}
	return nil
}

// stop ends the program if it still runs, and returns how it exited.
func (c *child) stop() error {
	// The program is signalled directly too, so a lost watchdog does no harm,
	// and a signal fails only if the program has already exited.
	_ = c.lifeline.Close()
	_ = c.watchdog.Wait()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGKILL} {
		_ = c.cmd.Process.Signal(signal)
		select {
		case <-c.exited:
			return c.err
		case <-time.After(stopTimeout):
		}
	}
	return fmt.Errorf("process %d does not exit", c.cmd.Process.Pid)
}
