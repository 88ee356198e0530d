//go:build integration && linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/retaind/retaind/memory"
)

// diskVariable names the directory on which a test's own process mounts its disk.
const diskVariable = "FAULT_SUITE_DISK"

// smallDisk returns a file system that only this test sees. That takes a process with a
// mount namespace of its own, so the first call runs the test again in one, and returns "".
func smallDisk(t *testing.T) string {
	if disk := os.Getenv(diskVariable); disk != "" {
		if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"); errors.Is(err, syscall.EPERM) {
			t.Skipf("this system lets no user namespace mount a disk: %v", err)
		} else if err != nil {
			t.Fatal(err)
		}
		return disk
	}
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=8m")
	again.Env = append(os.Environ(), diskVariable+"="+t.TempDir(), programsVariable+"="+programs)
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	switch out, err := again.CombinedOutput(); {
	case again.Process == nil, bytes.Contains(out, []byte("--- SKIP")):
		t.Skipf("a full disk is not tried, for lack of user namespaces: %v\n%s", err, out)
	case err != nil || !bytes.Contains(out, []byte("--- PASS")):
		t.Fatalf("%v\n%s", err, out)
	}
	return ""
}

func TestAFullDiskUnderPostgresLosesNothingAndRepeatsNoCall(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	c := newClusterOn(t, disk, calm(5*time.Second), 1)
	c.startReady(0)
	paid, caught := c.lure("paid", sound, memory.Extract)
	answer := c.next(caught)

	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 160<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	answer.release() // the first fact needs a page
	for i := range 4 {
		c.publish(c.compose(bankName(i), "", slices.Repeat([]nature{sound}, 100)...))
	}
	for _, refused := range []string{"can't store events", "can't save a round"} {
		c.retry("the worker logs that it "+refused, time.Second, func(context.Context) error {
			log, err := os.ReadFile(filepath.Join(c.logs, "worker-0.log"))
			for line := range bytes.Lines(log) {
				if bytes.Contains(line, []byte(refused)) && bytes.Contains(line, []byte("53100")) { // disk_full
					return nil
				}
			}
			return errors.Join(errors.New("it did not, for lack of space"), err)
		})
	}
	c.must(os.Remove(ballast))

	h := c.finish()
	h.check(t)
	if calls := h.callsByEvent(memory.Extract)[paid.number]; len(calls) != 1 {
		t.Errorf("the answer that waited for room was paid for %d times", len(calls))
	}
}
