package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/model/builtin"
)

// intakeTables are all that intake writes to.
var intakeTables = []string{"banks", "events", "chunks", "tasks", "operations"}

func (b *bench) intake(ctx context.Context, r *result) error {
	l := spread(b.size(50_000), b.size(1000))
	r.Work = l.String() + ", from the stream into Postgres with the model paused"
	for range b.runs {
		dumps := make([]bytes.Buffer, len(intakeTables))
		for _, arm := range []struct {
			name string
			run  func(context.Context, *site) (usage, error)
		}{
			{"intake", func(ctx context.Context, s *site) (usage, error) { return s.takeIn(ctx, l, dumps) }},
			{"COPY", func(ctx context.Context, s *site) (usage, error) { return s.copyIn(ctx, dumps) }},
		} {
			err := b.withSite(ctx, func(ctx context.Context, s *site) error {
				u, err := arm.run(ctx, s)
				if err != nil {
					return err
				}
				r.add(arm.name, "events/s", float64(l.events)/u.seconds())
				b.say("%s, %s: %.1f s", arm.name, l, u.seconds())
				return s.expectPending(ctx, l.events)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", arm.name, err)
			}
		}
	}
	r.ratio("intake against COPY", "intake", "COPY").atLeast(0.25)
	r.note("The events are published before the clock starts. COPY loads the very rows that intake wrote,")
	r.note("in binary and in one transaction, with the same indexes and no triggers.")
	return nil
}

// takeIn times a worker's intake of a full stream, and dumps the rows that it wrote.
func (s *site) takeIn(ctx context.Context, l load, dumps []bytes.Buffer) (u usage, err error) {
	in, err := s.pausedWith(ctx, consumer.Config{Model: builtin.Model{}}, l)
	if err != nil {
		return u, err
	}
	if u, err = s.timed(ctx, true, func() error { return in.startAndStore(ctx) }); err != nil {
		return u, err
	}
	return u, pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
		for i, table := range intakeTables {
			if _, err := tx.Conn().PgConn().CopyTo(ctx, &dumps[i], "COPY "+table+" TO STDOUT (FORMAT binary)"); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *site) copyIn(ctx context.Context, dumps []bytes.Buffer) (usage, error) {
	if err := s.dropCounts(ctx); err != nil {
		return usage{}, err
	}
	return s.timed(ctx, false, func() error {
		return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
			for i, table := range intakeTables {
				if _, err := tx.Conn().PgConn().CopyFrom(ctx, &dumps[i], "COPY "+table+" FROM STDIN (FORMAT binary)"); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// pausedWith returns a worker that is not yet running, with the model paused and the load in its stream.
func (s *site) pausedWith(ctx context.Context, c consumer.Config, l load) (*instance, error) {
	c.Slots = s.workers[retaindArm]
	in, err := s.newInstance(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := in.SetPaused(ctx, true); err != nil {
		return nil, err
	}
	return in, in.publish(ctx, l.messages())
}

func (in *instance) startAndStore(ctx context.Context) error {
	if err := in.start(ctx); err != nil {
		return err
	}
	return in.awaitStored(ctx)
}

func (s *site) expectPending(ctx context.Context, want int) error {
	got, err := one[int](ctx, s.db, `SELECT count(*) FROM events e JOIN chunks c ON c.event = e.id JOIN tasks t ON t.id = c.id WHERE state = 'pending'`)
	if err == nil && got != want {
		return fmt.Errorf("%d events are stored and owed, of %d", got, want)
	}
	return err
}
