package main

import (
	"bytes"
	"net"
	"time"
)

// delayed returns the address of a link to target on which each round trip takes that much longer.
func (s *site) delayed(target string, delay time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.onClose(listener.Close)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go forward(far, near, delay/2)
			go forward(near, far, delay/2)
		}
	}()
	return listener.Addr().String(), nil
}

// forward keeps reading while earlier bytes are on their way, as a long wire does.
func forward(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 256)
	defer close(wire)
	go func() {
		defer to.Close()
		for p := range wire {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices a closed connection
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}
