package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// A TCPProxy stands between a client and a server, so that a test can cause an outage.
type TCPProxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu   sync.Mutex
	link context.Context // done while the proxy is cut
	cut  context.CancelFunc
}

// Proxy forwards a free loopback port to addr, a host:port, until the test ends.
func Proxy(t testing.TB, addr string) *TCPProxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &TCPProxy{listener: listener, target: addr}
	p.Restore()
	p.running.Go(p.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.running.Wait()
	})
	return p
}

// Addr is the host:port for clients.
func (p *TCPProxy) Addr() string { return p.listener.Addr().String() }

// Cut drops every connection and resets new ones, until Restore. Nothing sent
// after it returns gets through. The proxy keeps its port, which another test
// could otherwise take.
func (p *TCPProxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Restore lets new connections through again.
func (p *TCPProxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link == nil || p.link.Err() != nil {
		p.link, p.cut = context.WithCancel(context.Background())
	}
}

func (p *TCPProxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		link := p.link
		p.mu.Unlock()
		p.running.Go(func() { p.forward(link, client) })
	}
}

func (p *TCPProxy) forward(link context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(link, "tcp", p.target)
	if err != nil {
		_ = client.(*net.TCPConn).SetLinger(0)
		return
	}
	defer server.Close()
	link, hangUp := context.WithCancel(link)
	defer hangUp()
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(gate{link, to}, from) // any end is a hang-up
		hangUp()
	}
	p.running.Go(func() { pipe(server, client) })
	p.running.Go(func() { pipe(client, server) })
	<-link.Done()
}

// A gate stops writes at the cut, which is sooner than the connection closes.
type gate struct {
	link context.Context
	to   io.Writer
}

func (g gate) Write(b []byte) (int, error) {
	if err := g.link.Err(); err != nil {
		return 0, err
	}
	return g.to.Write(b)
}
