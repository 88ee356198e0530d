package main

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

const (
	// riverIntake is how many events share a transaction.
	riverIntake = 1000
	// riverPublishers is how many transactions of one event run at once.
	riverPublishers = 16
	// riverConnections caps the pool, which else has a connection for each worker.
	riverConnections = 100
)

// riverSchema swaps retaind's bookkeeping for the least that River needs: a
// list of the chunks and facts that a bank's next job is to take.
const riverSchema = `DROP TABLE tasks, operations, calls, activity CASCADE;
	CREATE TABLE owed (bank text COLLATE "C", kind text COLLATE "C", id bigint, PRIMARY KEY (bank, kind, id))
		WITH (autovacuum_vacuum_scale_factor = 0.02)`

// riverPlanner keeps plans that were cached on empty tables on their indexes.
// retaind sets the same, but pays for that in each transaction.
var riverPlanner = map[string]string{
	"jit": "off", "plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "enable_bitmapscan": "off",
	"enable_hashjoin": "off", "enable_mergejoin": "off", "enable_sort": "off",
}

// A riverPipeline is retaind's happy path, built on River.
type riverPipeline struct {
	client *river.Client[pgx.Tx]
	pool   *pgxpool.Pool
	// store only finds related observations.
	store *persistence.Store
	*meter
	perBank  bool
	together int
}

type (
	extractEvent struct {
		Bank  string `json:"bank"`
		Chunk int64  `json:"chunk"`
	}
	extractBank struct {
		Bank string `json:"bank"`
	}
	consolidateBank struct {
		Bank string `json:"bank"`
	}
)

// onePerBank leaves out the completed state, or a bank would get one job ever.
var onePerBank = river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
	rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled, rivertype.JobStateRetryable,
}}}

func (extractEvent) Kind() string    { return "extract_event" }
func (extractBank) Kind() string     { return "extract" }
func (consolidateBank) Kind() string { return "consolidate" }

func (extractBank) InsertOpts() river.InsertOpts     { return onePerBank }
func (consolidateBank) InsertOpts() river.InsertOpts { return onePerBank }

func (s *site) startRiver(ctx context.Context, m *meter, t trial) (_ *riverPipeline, err error) {
	p := &riverPipeline{meter: m, perBank: t.arm == riverBankArm, together: t.together}
	logger := slog.New(slog.NewTextHandler(s.progress, &slog.HandlerOptions{Level: slog.LevelWarn}))
	migrator, err := rivermigrate.New(riverpgxv5.New(s.db), &rivermigrate.Config{Logger: logger})
	if err != nil {
		return nil, err
	}
	_, migrateErr := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	_, schemaErr := s.db.Exec(ctx, riverSchema)
	if err := errors.Join(migrateErr, schemaErr, s.dropCounts(ctx)); err != nil {
		return nil, err
	}
	if p.store, err = s.openStore(ctx); err != nil {
		return nil, err
	}
	if p.pool, err = s.openRiverPool(ctx, min(t.workers+p.publishers()+3, riverConnections)); err != nil {
		return nil, err
	}

	jobs := river.NewWorkers()
	river.AddWorker(jobs, river.WorkFunc(p.extractEvent))
	river.AddWorker(jobs, river.WorkFunc(p.extractBank))
	river.AddWorker(jobs, river.WorkFunc(p.consolidate))
	// In one queue, a bank's consolidation waits behind the extractions, and so finds fuller batches.
	p.client, err = river.NewClient(riverpgxv5.New(p.pool), &river.Config{
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond, Logger: logger, Workers: jobs,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: t.workers}},
	})
	if err != nil {
		return nil, err
	}
	if err := p.client.Start(ctx); err != nil {
		return nil, err
	}
	s.onClose(func() error {
		ctx := context.WithoutCancel(ctx)
		if err := p.client.Stop(ctx); err != nil {
			return err
		}
		// A retry waits for a second or more, which would make River look slow.
		failure, err := one[string](ctx, s.db, `SELECT coalesce(min(errors[1] ->> 'error'), '') FROM river_job`)
		if failure != "" {
			return errors.New("a River job failed: " + failure)
		}
		return err
	})
	return p, nil
}

// openRiverPool returns a pool whose connections are already open.
func (s *site) openRiverPool(ctx context.Context, size int) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(s.url)
	if err != nil {
		return nil, err
	}
	config.MinConns, config.MaxConns, config.ConnConfig.RuntimeParams = int32(size), int32(size), riverPlanner
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s.onClose(func() error { pool.Close(); return nil })
	return pool, await(ctx, "River's connections", 10*time.Millisecond, func() (bool, error) {
		return int(pool.Stat().IdleConns()) == size, nil
	})
}

func (p *riverPipeline) done(ctx context.Context, events int) (bool, error) {
	if !p.sawAll(events) {
		return false, nil
	}
	return one[bool](ctx, p.pool, `SELECT NOT EXISTS (SELECT FROM owed)`)
}

// publishers is how many transactions store events at once. Large ones would wait for each other's jobs.
func (p *riverPipeline) publishers() int {
	if p.together == 1 {
		return riverPublishers
	}
	return 1
}

// publish stores the events, each batch with its jobs in one transaction.
func (p *riverPipeline) publish(ctx context.Context, messages iter.Seq[message]) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.publishers())
	for batch := range batches(messages, p.together) {
		group.Go(func() error {
			return pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error { return p.insert(ctx, tx, batch) })
		})
	}
	return group.Wait()
}

func (p *riverPipeline) insert(ctx context.Context, tx pgx.Tx, batch []message) error {
	chunks, err := insertEvents(ctx, tx, batch, "pending")
	if err != nil || len(chunks) == 0 {
		return err
	}
	var jobs []river.InsertManyParams
	if !p.perBank {
		for _, c := range chunks {
			jobs = append(jobs, river.InsertManyParams{Args: extractEvent{c.bank, c.ID}})
		}
		_, err := p.client.InsertManyFastTx(ctx, tx, jobs)
		return err
	}
	banks, ids := chunkKeys(chunks)
	if _, err := tx.Exec(ctx, `INSERT INTO owed SELECT unnest($1::text[]), 'extract', unnest($2::bigint[])`, banks, ids); err != nil {
		return err
	}
	slices.Sort(banks)
	for _, bank := range slices.Compact(banks) {
		jobs = append(jobs, river.InsertManyParams{Args: extractBank{bank}})
	}
	_, err = p.client.InsertManyTx(ctx, tx, jobs) // the fast form fails on a duplicate
	return err
}

// finish ends a bank's job without losing a wake-up. Whoever adds work while
// the job runs has its own job dropped as a duplicate, and locks this one's row
// in doing so. So the job completes first, and only then looks for more.
func finish[T river.JobArgs](ctx context.Context, p *riverPipeline, tx pgx.Tx, job *river.Job[T], bank string) error {
	if _, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job); err != nil {
		return err
	}
	more, err := one[bool](ctx, tx, `SELECT EXISTS (SELECT FROM owed WHERE bank = $1 AND kind = $2)`, bank, job.Kind)
	if more {
		_, err = p.client.InsertTx(ctx, tx, job.Args, nil)
	}
	return err
}

// ask makes a call and checks its answer.
func ask(ctx context.Context, model memory.Model, prompt memory.Prompt) (memory.Answer, error) {
	answer, err := model.Ask(ctx, prompt)
	if err != nil {
		return answer, err
	}
	return prompt.Check(answer)
}
