package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A broker says how NATS keeps a message before it acknowledges it. The zero value is
// NATS's default: one server, which writes to the system's cache.
type broker struct{ replicated, synced bool }

func (b broker) replicas() int {
	if b.replicated {
		return 3
	}
	return 1
}

// startBroker runs nats-server, as a process for each replica.
func (s *site) startBroker(ctx context.Context, b broker) error {
	program, err := s.compile(ctx, "nats-server", "github.com/nats-io/nats-server/v2")
	if err != nil {
		return err
	}
	dir := filepath.Join(s.dir, s.name+"-nats")
	s.onClose(func() error { return os.RemoveAll(dir) })
	addresses, err := freeAddresses(2 * b.replicas())
	if err := errors.Join(err, os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	clients, routes := addresses[:b.replicas()], addresses[b.replicas():]
	for i, address := range clients {
		home, sync := filepath.Join(dir, strconv.Itoa(i)), ""
		if b.synced {
			sync = "sync_interval: always"
		}
		config := fmt.Sprintf("server_name: node-%d\nlisten: %q\njetstream {\nstore_dir: %q\n%s\n}\n", i, address, home, sync)
		if b.replicated {
			config += fmt.Sprintf("cluster { name: bench, listen: %q, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		if err := os.WriteFile(home+".conf", []byte(config), 0o600); err != nil {
			return err
		}
		if _, err := s.startProgram(ctx, &programLog{}, nil, func() bool { return true }, program, "--config", home+".conf"); err != nil {
			return err
		}
	}
	s.natsURL = "nats://" + strings.Join(clients, ",nats://")
	return await(ctx, "JetStream", 20*time.Millisecond, func() (bool, error) { return s.askJetStream(ctx) == nil, nil })
}

func (s *site) askJetStream(ctx context.Context) error {
	conn, err := nats.Connect(s.natsURL)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err = js.AccountInfo(ctx)
	return err
}

func freeAddresses(n int) (addresses []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// connect returns a new connection to the site's NATS. If it has none yet, it gets the default one.
func (s *site) connect(ctx context.Context) (jetstream.JetStream, error) {
	if s.natsURL == "" {
		if err := s.startBroker(ctx, broker{}); err != nil {
			return nil, err
		}
	}
	conn, err := nats.Connect(s.natsURL)
	if err != nil {
		return nil, err
	}
	s.onClose(func() error { conn.Close(); return nil })
	return jetstream.New(conn)
}
