package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A claim is the exclusive use of a directory, until release or the end of the process.
type claim struct {
	dir  string // absolute
	lock *os.File
}

func claimDir(dir string) (*claim, error) {
	if dir == "" {
		return nil, errors.New("no data directory was given")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	locked, err := tryLock(lock)
	if err == nil && !locked {
		err = fmt.Errorf("%s is in use by another retaind: stop that one, or choose another directory", dir)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &claim{dir: dir, lock: lock}, nil
}

// release unlocks before it closes, because a child that another goroutine is
// starting shares the file, and so the lock, until it execs.
func (c *claim) release() error {
	return errors.Join(unlock(c.lock), c.lock.Close())
}
