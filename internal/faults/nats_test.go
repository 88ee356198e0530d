//go:build integration && unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/testenv"
)

func nodeName(i int) string { return fmt.Sprintf("nats-%d", i) }

func (c *cluster) nodeURL(i int) string { return "nats://" + loopback(c.port+clientPorts+i) }

// startNATS starts the nodes, and connects to them.
func (c *cluster) startNATS() {
	c.deadEnd = testenv.Proxy(c.t, loopback(c.port+routePorts))
	c.deadEnd.Cut()
	c.routes = make([][]*testenv.TCPProxy, len(c.nodes))
	var urls []string
	for i := range c.nodes {
		for to := range c.nodes {
			c.routes[i] = append(c.routes[i], testenv.Proxy(c.t, loopback(c.port+routePorts+to)))
		}
		c.startNode(i)
		urls = append(urls, c.nodeURL(i))
	}
	// With no buffer, a publish that has failed can't be sent after all.
	conn, err := nats.Connect(strings.Join(urls, ","), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	c.must(err)
	c.js, err = jetstream.New(conn)
	c.must(err)
}

const unlimited = -1

// configure writes a node's file, with the bytes that the account may store, and returns its path.
func (c *cluster) configure(i, storage int) string {
	config := fmt.Sprintf(`server_name: %s
		listen: %q
		jetstream { store_dir: %q }
		accounts { FLEET { users: [{user: fleet, password: fleet}], jetstream { max_file: %d } } }
		no_auth_user: fleet
	`, nodeName(i), loopback(c.port+clientPorts+i), filepath.Join(c.dir, nodeName(i)), storage)
	if len(c.nodes) > 1 {
		var routes []string
		for _, route := range c.routes[i] {
			routes = append(routes, strconv.Quote("nats://"+route.Addr()))
		}
		config += fmt.Sprintf("cluster { name: faults, listen: %q, advertise: %q, no_advertise: true, pool_size: -1, routes: [%s] }\n",
			loopback(c.port+routePorts+i), c.deadEnd.Addr(), strings.Join(routes, ", "))
	}
	path := filepath.Join(c.dir, nodeName(i)+".conf")
	c.must(os.WriteFile(path+".new", []byte(config), 0o600))
	c.must(os.Rename(path+".new", path))
	return path
}

func (c *cluster) startNode(i int) {
	c.nodes[i] = c.launch(nodeName(i), nil, "nats-server", "--config", c.configure(i, unlimited))
}

// stream waits for a stream's leader to describe it.
func (c *cluster) stream(name string) (info *jetstream.StreamInfo) {
	c.retry("describe stream "+name, time.Second, func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		if info = stream.CachedInfo(); len(c.nodes) > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return errors.New("it has no leader")
		}
		return nil
	})
	return info
}

// leader is the node that leads one of the streams.
func (s *strike) leader() int {
	name := s.stream([]string{"RETAIN", "RETAIND_WORK", "RETAIND_STORED"}[s.random.IntN(3)]).Cluster.Leader
	return slices.Index([]string{nodeName(0), nodeName(1), nodeName(2)}, name)
}

func (s *strike) killLeader() {
	i := s.leader()
	s.nodes[i].kill()
	s.linger(time.Second)
	s.startNode(i)
}

func (s *strike) killNodes() {
	s.leader() // so that the last fault is over
	for _, node := range s.nodes {
		node.kill()
	}
	s.linger(500 * time.Millisecond)
	for i := range s.nodes {
		s.startNode(i)
	}
}

// remove repeats a deletion until it is answered. What it is to delete may not
// have been made again since the last one.
func (s *strike) remove(what string, remove func(context.Context) error) {
	s.retry("delete "+what, 2*time.Second, func(ctx context.Context) error {
		if err := remove(ctx); !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
		return nil
	})
}

func (s *strike) deleteStream() {
	s.stream("RETAIND_WORK")
	s.remove("the work stream", func(ctx context.Context) error { return s.js.DeleteStream(ctx, "RETAIND_WORK") })
}

func (s *strike) deleteConsumer() {
	target := [][2]string{{"RETAIN", "retaind_intake"}, {"RETAIND_WORK", "retaind_extract"}, {"RETAIND_WORK", "retaind_consolidate"}}[s.random.IntN(3)]
	s.stream(target[0])
	s.remove(target[1], func(ctx context.Context) error { return s.js.DeleteConsumer(ctx, target[0], target[1]) })
}

// partition parts a leader from the other nodes, but not from its clients. It mostly lasts
// until the others have elected a new one, which takes them 4 to 9 seconds.
func (s *strike) partition() {
	leader := s.leader()
	var routes []*testenv.TCPProxy
	for other := range s.nodes {
		routes = append(routes, s.routes[leader][other], s.routes[other][leader])
	}
	for _, route := range routes {
		route.Silence()
	}
	s.linger(10 * time.Second)
	reset(routes...)
}

// fillStorage lowers the account's limit below what it holds, so that every stream refuses messages.
func (s *strike) fillStorage() {
	s.stream("RETAIND_WORK") // a worker that can't make it would not start
	limit := func(storage int) {
		for i, node := range s.nodes {
			s.retry("reach "+nodeName(i), time.Second, func(context.Context) error { // only then does it handle the signal
				conn, err := nats.Connect(s.nodeURL(i))
				conn.Close()
				return err
			})
			s.configure(i, storage)
			node.signal(syscall.SIGHUP)
		}
	}
	limit(1)
	s.retry("find JetStream full", time.Second, func(ctx context.Context) error {
		const accountIsFull = 10002
		_, err := s.js.Publish(ctx, "retaind.work.extract.nobody", nil)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == accountIsFull {
			return nil
		}
		return errors.Join(errors.New("it refuses nothing for lack of room"), err)
	})
	s.linger(s.lease)
	limit(unlimited)
}
