package local

import (
	"fmt"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// availablePort returns port if nothing listens on it, or any free port for 0.
func availablePort(port int) (int, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	if err != nil {
		return 0, fmt.Errorf("port %d is not available: %w", port, err)
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
