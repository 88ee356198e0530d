package local

import "syscall"

// namespaced makes root appear to a child as the given user.
func namespaced(uid, gid int) (syscall.SysProcAttr, bool) {
	return syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: 0, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: 0, Size: 1}},
	}, true
}
