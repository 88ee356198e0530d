package testenv

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A TCPProxy stands between a client and a server, so that a test can cause an outage.
type TCPProxy struct {
	listener net.Listener
	running  sync.WaitGroup

	mu     sync.Mutex
	target string
	link   context.Context // done while the proxy is cut
	cut    context.CancelFunc
	silent *atomic.Bool          // shared by the connections since the last silence
	open   map[net.Conn]struct{} // both ends of each connection
}

// Proxy forwards a free loopback port to addr, a host:port, until the test ends.
func Proxy(t testing.TB, addr string) *TCPProxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &TCPProxy{listener: listener, target: addr, open: map[net.Conn]struct{}{}}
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

// Silence passes nothing on any more, not even a hang-up, and closes nothing. New
// connections are accepted, and silent too, until Restore. A connection that has gone
// silent stays so until Cut. The kernel still answers TCP keepalives on it.
func (p *TCPProxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent.Store(true)
}

// Restore lets new connections through again.
func (p *TCPProxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link == nil || p.link.Err() != nil {
		p.link, p.cut = context.WithCancel(context.Background())
	}
	if p.silent == nil || p.silent.Load() {
		p.silent = new(atomic.Bool)
	}
}

// Redirect sends new connections to addr and leaves the open ones, as a changed DNS name does.
func (p *TCPProxy) Redirect(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = addr
}

func (p *TCPProxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		link, silent, target := p.link, p.silent, p.target
		p.mu.Unlock()
		p.running.Go(func() { p.forward(link, silent, client, target) })
	}
}

// hold notes an open socket, and returns the function that closes it.
func (p *TCPProxy) hold(conn net.Conn) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[conn] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, conn)
		_ = conn.Close()
	}
}

func (p *TCPProxy) forward(link context.Context, silent *atomic.Bool, client net.Conn, target string) {
	defer p.hold(client)()
	if silent.Load() {
		<-link.Done()
		return
	}
	server, err := new(net.Dialer).DialContext(link, "tcp", target)
	if err != nil {
		_ = client.(*net.TCPConn).SetLinger(0)
		return
	}
	defer p.hold(server)()
	link, hangUp := context.WithCancel(link)
	defer hangUp()
	pipe := func(to, from net.Conn) {
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			// A cut stops writes at once, which is sooner than the connection closes.
			if silent.Load() || link.Err() != nil {
				return
			}
			if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
				hangUp()
				return
			}
		}
	}
	p.running.Go(func() { pipe(server, client) })
	p.running.Go(func() { pipe(client, server) })
	<-link.Done()
}
