package server

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/persistence"
)

// MigrateOptions say what [Migrate] does besides migrating the schema.
type MigrateOptions struct {
	// Streams creates the streams and consumers, for workers that may not.
	Streams bool
	// DropVectors deletes every embedding, so that another model can make them anew.
	DropVectors bool
}

// Migrate brings the schema up to date, and returns how many migrations it
// applied. It is for a deployment step that has more rights than its workers: by
// default [Server.Run] does the same. Unlike Run, it fails if a server is down.
func Migrate(ctx context.Context, c Config, options MigrateOptions) (applied int, err error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	if err := c.NATS.checkConnection(); err != nil && c.Conn == nil {
		return 0, err
	}
	var opened closers
	defer opened.close()
	store, err := c.openStore(ctx, &opened)
	if err != nil {
		return 0, err
	}
	applied, err = store.Migrate(ctx)
	if err == nil && options.DropVectors {
		err = store.DropVectors(ctx)
	}
	if err != nil {
		return applied, fmt.Errorf("DATABASE_URL, at %s: %w", store.Address(), err)
	}
	if options.Streams {
		err = c.createStreams(ctx, store, &opened)
	}
	return applied, err
}

func (c Config) createStreams(ctx context.Context, store *persistence.Store, opened *closers) error {
	js, err := c.openJetStream(func(zerolog.Logger) (jetstream.JetStream, error) { return c.NATS.Connect() }, opened)
	if err != nil {
		return fmt.Errorf("NATS_URL: %w", err)
	}
	c.Log, c.CreateStreams = new(zerolog.Nop()), true
	config := c.workerConfig()
	config.Store, config.JetStream = store, js
	if err := c.addModels(&config, opened); err != nil { // An embedder has a consumer of its own.
		return err
	}
	if config.Webhook.Secret, err = c.webhookSecret().Read(); err != nil {
		return err
	}
	worker, err := consumer.New(config)
	if err != nil {
		return err
	}
	return worker.Prepare(ctx)
}
