package local

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATSConfig describes a local NATS server.
type NATSConfig struct {
	// Dir holds the streams. It is created if missing.
	Dir string
	// Port is on 127.0.0.1. Zero picks a free one.
	Port int
	// SyncAlways flushes each message to disk before it is acknowledged.
	SyncAlways bool
}

// NATS is a JetStream server that runs in this process.
type NATS struct {
	url  string
	stop func() error
}

// StartNATS returns once the server accepts connections.
func StartNATS(cfg NATSConfig) (*NATS, error) {
	claim, err := claimDir(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("start local NATS: %w", err)
	}
	s, err := runNATS(claim.dir, cfg)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start local NATS: %w", err), claim.release())
	}
	return &NATS{url: s.ClientURL(), stop: sync.OnceValue(func() error {
		s.Shutdown()
		s.WaitForShutdown()
		return claim.release()
	})}, nil
}

// URL is where clients connect.
func (n *NATS) URL() string { return n.url }

// Stop shuts the server down and keeps its data. Further calls do nothing.
func (n *NATS) Stop() error { return n.stop() }

func runNATS(dir string, cfg NATSConfig) (*server.Server, error) {
	port := server.RANDOM_PORT
	if cfg.Port != 0 {
		var err error
		if port, err = availablePort(cfg.Port); err != nil {
			return nil, err
		}
	}
	s, err := server.NewServer(&server.Options{
		Host:       loopback,
		Port:       port,
		JetStream:  true,
		StoreDir:   dir,
		SyncAlways: cfg.SyncAlways,
		NoSigs:     true,
	})
	if err != nil {
		return nil, err
	}
	fatal := make(fatalLog, 1)
	s.SetLogger(fatal, false, false)
	s.Start()
	select {
	case err = <-fatal:
	default:
		if s.ReadyForConnections(time.Minute) {
			return s, nil
		}
		err = errors.New("the server was not ready within a minute")
	}
	s.Shutdown()
	s.WaitForShutdown()
	return nil, err
}

// fatalLog keeps the first fatal message, which is the only way that the
// server tells why it could not start.
type fatalLog chan error

func (l fatalLog) Fatalf(format string, v ...any) {
	select {
	case l <- fmt.Errorf(format, v...):
	default:
	}
}

func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
