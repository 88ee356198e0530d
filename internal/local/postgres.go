package local

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
)

// PostgresConfig describes a local Postgres cluster.
type PostgresConfig struct {
	// Dir holds the cluster, its password and its log. It is created if missing.
	Dir string
	// Port is on 127.0.0.1. Zero picks a free one.
	Port int
	// Settings are server parameters, such as "max_connections". They cannot
	// change where the server listens.
	Settings map[string]string
	// ReplicaOf is the URL of another local Postgres. A new cluster is then a copy of
	// that one, and follows it until it is promoted.
	ReplicaOf string
}

// Postgres is a private cluster that runs as a child of this process.
type Postgres struct {
	url, bin string
	stop     func() error
}

// StartPostgres creates the cluster if Dir has none, and returns once it
// accepts connections. The context bounds the start only: the server runs
// until Stop or the end of this process.
//
// It uses the programs in RETAIND_POSTGRES_BIN if that is set, else an
// installed Postgres, else a checksummed download.
func StartPostgres(ctx context.Context, cfg PostgresConfig) (*Postgres, error) {
	claim, err := claimDir(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("start local Postgres: %w", err)
	}
	p, err := runPostgres(ctx, claim.dir, cfg)
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err() // not what a program said as it was interrupted
		}
		return nil, errors.Join(fmt.Errorf("start local Postgres: %w", err), claim.release())
	}
	stop := p.stop
	p.stop = sync.OnceValue(func() error { return errors.Join(stop(), claim.release()) })
	return p, nil
}

// URL connects to the postgres database as its superuser. It holds the password.
func (p *Postgres) URL() string { return p.url }

// Program is the path of a program that came with the server, such as pg_dump.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

// Stop disconnects the clients, shuts the server down and keeps its data.
// Further calls do nothing.
func (p *Postgres) Stop() error { return p.stop() }
