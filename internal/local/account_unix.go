//go:build unix

package local

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// An account is who Postgres runs as. Postgres refuses to run as root.
type account struct {
	uid  int // owns the cluster's files
	gid  int
	attr syscall.SysProcAttr
}

// chooseAccount returns the caller's own account, unless that is root. Root
// hands over to an unprivileged user. If that user cannot reach the programs,
// as under /root, Postgres gets a user namespace where root has another id and
// no capabilities.
func chooseAccount(ctx context.Context, bin string) (account, error) {
	if os.Geteuid() != 0 {
		return account{uid: os.Geteuid(), gid: os.Getegid()}, nil
	}
	uid, gid := unprivilegedUser()
	accounts := []account{{uid: uid, gid: gid, attr: syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)},
	}}}
	if attr, ok := namespaced(uid, gid); ok {
		accounts = append(accounts, account{attr: attr})
	}
	var first error
	for _, a := range accounts {
		if err := ctx.Err(); err != nil {
			return account{}, err
		}
		err := a.command(filepath.Join(bin, "postgres"), "--version").Run()
		if err == nil {
			return a, nil
		}
		if first == nil {
			first = err
		}
	}
	return account{}, fmt.Errorf("it cannot run as root, and user %d cannot run it from %s (%w): "+
		"run retaind as an ordinary user, or install Postgres for all users with: %s", uid, bin, first, installCommand(""))
}

func unprivilegedUser() (uid, gid int) {
	if u, err := user.Lookup("postgres"); err == nil {
		uid, _ = strconv.Atoi(u.Uid)
		gid, _ = strconv.Atoi(u.Gid)
	}
	if uid <= 0 || gid <= 0 {
		const nobody = 65534
		return nobody, nobody
	}
	return uid, gid
}

// command gives the program an environment of its own, so that neither the
// caller's secrets nor its PG* and locale variables reach it.
func (a account) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &a.attr
	cmd.Env = []string{"LC_ALL=C"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "LOCALE_ARCHIVE"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// pathTo is the path by which a child reaches dir, the first of its ExtraFiles. It goes
// through the file descriptor, because the child's user may have no access to dir's
// parents.
func (a account) pathTo(dir *os.File) string {
	if runtime.GOOS == "linux" && a.uid != os.Geteuid() {
		return "/proc/self/fd/3"
	}
	return dir.Name()
}

// own hands path and all below it to the account.
func (a account) own(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	// With an os.Root, a symbolic link among the files can't lead outside them.
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), filepath.Base(path), func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return root.Lchown(name, a.uid, a.gid)
	})
}
