//go:build !linux

package openai

import (
	"net"
	"time"
)

// watchAcks leaves unacknowledged data to the system's own limit.
func watchAcks(*net.TCPConn, time.Duration) {}
