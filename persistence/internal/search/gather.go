package search

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
)

// sampleSize is how many of a bank's newest rows every search reads.
const sampleSize = 200

// A candidate is a row that a lookup has read.
type candidate struct {
	id        int64
	is        string // its Type
	text      string
	speaker   string
	answers   string // the question of a mental model
	time      time.Time
	statedAt  time.Time
	utcOffset int // seconds
	// terms are all those of its text, and written those of them that are searched for.
	// hits are the terms that find it, which a turn also gets from its facts. All are sorted.
	terms, written, hits []string

	turn
	// sources are the chunks behind a fact, and behind an observation once it is traced.
	sources []int64
	// supports are the current observations that a fact is evidence for.
	supports []int64
	outdated bool
}

// A target is one text to find matches for.
type target struct {
	terms []terms.Term
	// statement, if set, is the term of rows that must be found and come first.
	statement string
	vector    []float32
	// dated means that it names a date, so rows can match without any of its terms.
	dated bool
}

// limits bound the work that a lookup does for each target.
type limits struct {
	terms        int // how many of its terms are looked up, the rarest first
	postings     int // how many rows a lookup may visit
	combinations int // how many sets of common terms are looked up together
	enough       int // how many matches in the sample spare a common term its lookup
	keep         int // how many rows are read for each way of finding them
	shortlist    int // how many are read for their postings, if that is more than keep
}

// A lookup gathers candidates from one table of one bank. By words it takes up to three
// round trips, of which a small bank needs only the first:
//
//  1. sample reads the newest rows, which also show what terms are common.
//  2. probe lists the rows that hold each term, up to a cap.
//  3. fetch reads the best of those, and rows that hold several common terms.
type lookup struct {
	table   table
	args    pgx.NamedArgs
	targets []target
	limits  limits
	vectors vectorSearch

	size       int                 // rows in the bank
	sampled    int                 // rows in the sample
	inSample   map[string]int      // by term
	passing    map[string]int      // by term, the rows of the sample that pass the filters
	postings   map[string][]int64  // by term
	distances  []map[int64]float64 // by target
	candidates map[int64]*candidate
}

func newLookup(t table, bank string, filters memory.Query, targets []target, e limits) *lookup {
	s := &lookup{
		table: t, targets: targets, limits: e,
		args: pgx.NamedArgs{
			"bank":  bank,
			"tags":  append([]string(nil), filters.Tags...), // null if empty
			"since": pgtype.Timestamptz{Time: filters.Since, Valid: !filters.Since.IsZero()},
			"until": pgtype.Timestamptz{Time: filters.Until, Valid: !filters.Until.IsZero()},
		},
		inSample:   map[string]int{},
		passing:    map[string]int{},
		postings:   map[string][]int64{},
		distances:  make([]map[int64]float64, len(targets)),
		candidates: make(map[int64]*candidate, sampleSize+e.keep),
	}
	for _, n := range targets {
		for _, term := range n.terms {
			s.inSample[term.Text] = 0
		}
		if n.statement != "" {
			s.inSample[n.statement] = 0
		}
	}
	return s
}

// A step queues a lookup's statements for one round trip.
type step func(*lookup, *pgx.Batch)

var allSteps = []step{(*lookup).sample, (*lookup).probe, (*lookup).scanVectors, (*lookup).fetch}

// gather takes lookups through the steps side by side, so that they share their round trips.
func gather(ctx context.Context, pool *pgxpool.Pool, steps []step, lookups ...*lookup) error {
	for _, step := range steps {
		batch := newBatch()
		for _, each := range lookups {
			step(each, batch)
		}
		if err := send(ctx, pool, batch); err != nil {
			return err
		}
	}
	return nil
}

// send runs a batch from [newBatch], unless nothing was added to it.
func send(ctx context.Context, pool *pgxpool.Pool, batch *pgx.Batch) error {
	if batch.Len() == 1 {
		return nil
	}
	return pool.SendBatch(ctx, batch).Close()
}

// within returns a lookup that has been sampled as s has, adds to the candidates
// of s, and looks only between the given times.
func (s *lookup) within(since, until time.Time) *lookup {
	narrow := *s
	narrow.args, narrow.passing, narrow.postings = maps.Clone(s.args), map[string]int{}, map[string][]int64{}
	narrow.args["since"], narrow.args["until"] = since, until
	narrow.targets = []target{{terms: s.targets[0].terms}}
	return &narrow
}

// newBatch starts a batch whose plans hold up as tables grow. A plan cached
// while they were empty would scan them, so would one that expects to fill its
// LIMIT early, and compiling a plan or starting workers for it takes longer
// than running it. A batch is one transaction, and the settings end with it.
func newBatch() *pgx.Batch {
	batch := &pgx.Batch{}
	batch.Queue(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
		set_config('max_parallel_workers_per_gather', '0', true)`)
	return batch
}

// preferIndexOrder makes the rest of a batch read rows in an index's order, and not sort them.
func preferIndexOrder(batch *pgx.Batch) {
	batch.Queue(`SELECT set_config('enable_sort', 'off', true)`)
}

func (s *lookup) queue(batch *pgx.Batch, sql string, args pgx.NamedArgs) *pgx.QueuedQuery {
	all := maps.Clone(s.args)
	maps.Copy(all, args)
	return batch.Queue(s.table.expand(sql), all)
}

func (s *lookup) sample(batch *pgx.Batch) {
	s.locateVectors(batch)
	preferIndexOrder(batch) // the batch holds only samples
	s.queue(batch, `SELECT {columns}, {filters}, coalesce((SELECT {size} FROM banks WHERE bank = @bank), 0) FROM {newest} LIMIT @limit`,
		pgx.NamedArgs{"limit": sampleSize},
	).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			var passes bool
			c, err := s.scan(rows, &passes, &s.size)
			if err != nil {
				return err
			}
			s.sampled++
			for _, term := range c.hits {
				s.inSample[term]++
				if passes {
					s.passing[term]++
				}
			}
			if passes {
				s.candidates[c.id] = c
			}
		}
		return rows.Err()
	})
}

// exhausted reports whether the sample was the whole bank.
func (s *lookup) exhausted() bool { return s.sampled < sampleSize }

func (s *lookup) probe(batch *pgx.Batch) {
	s.probeVectors(batch)
	probed := s.termsToProbe()
	if s.exhausted() || len(probed) == 0 {
		return
	}
	queries := make([]string, len(probed))
	for i, term := range probed {
		queries[i] = terms.All(term)
	}
	s.queue(batch, `
		SELECT n, ARRAY(SELECT t.id FROM {table} t WHERE t.terms @@ query AND {filters} LIMIT @cap)
		FROM unnest(@queries::text[]::tsquery[]) WITH ORDINALITY q (query, n)`,
		pgx.NamedArgs{"queries": queries, "cap": s.limits.postings},
	).Query(func(rows pgx.Rows) error {
		var n int
		var ids []int64
		_, err := pgx.ForEachRow(rows, []any{&n, &ids}, func() error {
			s.postings[probed[n-1]] = slices.Clone(ids)
			return nil
		})
		return err
	})
}

func (s *lookup) fetch(batch *pgx.Batch) {
	if s.exhausted() {
		return
	}
	var ids []int64
	var queries []string
	for i, n := range s.targets {
		ids = append(ids, s.shortlist(n)...)
		ids = slices.AppendSeq(ids, maps.Keys(s.distances[i]))
		queries = append(queries, s.combinations(n)...)
	}
	ids = slices.DeleteFunc(ids, func(id int64) bool { return s.candidates[id] != nil })
	if len(ids)+len(queries) == 0 {
		return
	}
	slices.Sort(queries)
	s.read(batch, `
		SELECT unnest(@ids::bigint[]) UNION ALL
		SELECT id FROM unnest(@queries::text[]::tsquery[]) query, LATERAL (
			SELECT id FROM (SELECT t.id FROM {table} t WHERE t.terms @@ query AND {filters} LIMIT @cap) capped
			ORDER BY id DESC LIMIT @keep) newest`,
		pgx.NamedArgs{"ids": ids, "queries": slices.Compact(queries), "cap": s.limits.postings, "keep": s.limits.keep})
}

// latest adds the rows with the latest times, which need not be the last written.
func (s *lookup) latest(batch *pgx.Batch) {
	if !s.exhausted() {
		s.read(batch, `{latest}`, pgx.NamedArgs{"keep": s.limits.keep})
	}
}

// read adds the rows whose ids a query selects, if they pass the filters.
func (s *lookup) read(batch *pgx.Batch, ids string, args pgx.NamedArgs) {
	s.queue(batch, `SELECT {columns} FROM (SELECT * FROM {table} t WHERE t.id = ANY (ARRAY(`+ids+`)) AND {filters}) t {join}`, args).
		Query(func(rows pgx.Rows) error {
			for rows.Next() {
				c, err := s.scan(rows)
				if err != nil {
					return err
				}
				if s.candidates[c.id] == nil {
					s.candidates[c.id] = c
				}
			}
			return rows.Err()
		})
}

// scan reads {columns}, and whatever follows them into more.
func (s *lookup) scan(rows pgx.Rows, more ...any) (*candidate, error) {
	c := &candidate{is: s.table.holds}
	var joined string
	into := []any{&c.id, &c.text, &c.speaker, &c.time, &c.statedAt, &c.utcOffset, &c.sources, &joined}
	if c.is == memory.TypeEvent {
		into = append(into, &c.event, &c.key, &c.document, &c.published, &c.extracted)
	}
	err := rows.Scan(append(into, more...)...)
	c.time, c.statedAt, c.terms = c.time.UTC(), c.statedAt.UTC(), strings.Split(joined, " ")
	c.written = slices.Collect(held(c.terms, s.inSample))
	c.hits = c.written
	return c, err
}
