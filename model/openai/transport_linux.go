package openai

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// watchAcks closes conn if what was sent on it goes unacknowledged for four checks. TCP
// sends no keepalive then, and would retransmit for a quarter of an hour. The option
// TCP_USER_TIMEOUT would also end a request that a busy server is slow to read.
func watchAcks(conn *net.TCPConn, check time.Duration) {
	time.AfterFunc(check, func() {
		var info *unix.TCPInfo
		raw, err := conn.SyscallConn()
		if err != nil || raw.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }) != nil || err != nil {
			return // It is closed.
		}
		if info.Retransmits > 0 && time.Duration(info.Last_ack_recv)*time.Millisecond > 4*check {
			_ = conn.Close()
			return
		}
		watchAcks(conn, check)
	})
}
