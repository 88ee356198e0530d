//go:build unix && !linux

package local

import "syscall"

// namespaced reports that only Linux has user namespaces.
func namespaced(_, _ int) (syscall.SysProcAttr, bool) {
	return syscall.SysProcAttr{}, false
}
