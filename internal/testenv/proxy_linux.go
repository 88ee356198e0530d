package testenv

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// Blackhole is [TCPProxy.Silence] as a network causes it: the open connections also
// drop every packet, so TCP gets no acknowledgement and no answer to a keepalive.
func (p *TCPProxy) Blackhole() error {
	p.Silence()
	p.mu.Lock()
	defer p.mu.Unlock()
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	var problems []error
	for conn := range p.open {
		tcp := conn.(*net.TCPConn)
		// The proxy's own keepalives would be a sign of life.
		problems = append(problems, tcp.SetKeepAlive(false))
		raw, err := tcp.SyscallConn()
		if err != nil {
			return err
		}
		err = raw.Control(func(fd uintptr) {
			problems = append(problems, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll))
		})
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
