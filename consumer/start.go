package consumer

import (
	"context"
	"errors"
	"fmt"

	"github.com/retaind/retaind/persistence"
)

// A refusal is an error at start that waiting won't fix.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// start waits for both servers and readies them. It returns nil if ctx ends first.
func (w *Worker) start(ctx context.Context) error {
	steps := []struct {
		name string
		do   func(context.Context) error
	}{
		{"Postgres (DATABASE_URL) at " + w.store.Address(), w.joinDatabase},
		{"NATS (NATS_URL)", w.joinStreams},
		{"Postgres (DATABASE_URL) at " + w.store.Address(), w.joinNamespace},
		{"the check of Postgres for lost changes", w.journal.Recover},
		{"the embedding model (RETAIND_EMBED_MODEL)", w.joinEmbedder},
		{"the fleet", w.joinFleet},
	}
	for _, step := range steps {
		for retry := newRetry(); ; {
			err := step.do(ctx)
			if err == nil || ctx.Err() != nil {
				break
			}
			if _, final := errors.AsType[refusal](err); final || persistence.IsRefusal(err) {
				return fmt.Errorf("%s: %w", step.name, err)
			}
			w.log.Warn().Err(err).Msgf("%s is not ready; retrying", step.name)
			retry.wait(ctx)
		}
	}
	return nil
}

func (w *Worker) joinDatabase(ctx context.Context) (err error) {
	if w.config.Migrate {
		if _, err := w.store.Migrate(ctx); err != nil {
			return err
		}
	}
	if w.broker.database, err = w.store.Identify(ctx, w.config.Streams.Namespace); err != nil {
		return err
	}
	stored, err := w.store.Writer(persistence.Rules{}).Environment(ctx) // no recovery may start before the streams are known to be ours
	w.broker.fleetKeeps = retentionOf(stored).Outcomes
	return err
}

func (w *Worker) joinStreams(ctx context.Context) error {
	if err := w.broker.checkServer(); err != nil {
		return err
	}
	// The work stream comes first, as it says whose streams these are.
	for name := range w.kinds {
		if _, err := w.broker.workConsumer(ctx, name); err != nil {
			return err
		}
	}
	if _, err := w.broker.intakeConsumer(ctx); err != nil {
		return err
	}
	return w.broker.outcomeStream(ctx)
}

// joinNamespace comes after the streams, so that a worker that they refused can
// be started again in another namespace.
func (w *Worker) joinNamespace(ctx context.Context) error {
	_, err := w.store.Join(ctx, w.config.Streams.Namespace)
	return err
}

// Prepare does what a worker does at start and no more: it migrates if told to,
// and creates or checks the streams and consumers.
func (w *Worker) Prepare(ctx context.Context) error {
	if err := w.joinDatabase(ctx); err != nil {
		return err
	}
	if err := w.joinStreams(ctx); err != nil {
		return err
	}
	if w.journal.wanted() {
		if err := w.journal.prepare(ctx); err != nil {
			return err
		}
	}
	return w.joinNamespace(ctx)
}
