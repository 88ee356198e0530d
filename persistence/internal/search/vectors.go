package search

import (
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/schema"
)

// A vectorSearch is how a lookup finds the nearest vectors.
type vectorSearch struct {
	// pgvector is the quoted name of that extension's schema.
	pgvector string
	indexed  bool
}

func (s *lookup) hasVectors() bool {
	return s.table.holds != memory.TypeEvent && slices.ContainsFunc(s.targets, func(t target) bool { return len(t.vector) > 0 })
}

// locateVectors finds pgvector, which may be in a schema that is not on the search path, and the bank's index.
func (s *lookup) locateVectors(batch *pgx.Batch) {
	if !s.hasVectors() {
		return
	}
	bank, _ := s.args["bank"].(string)
	batch.Queue(`SELECT coalesce((SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'), 'public'),
			EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass($1) AND indisvalid)`,
		schema.VectorIndex(bank, s.table.holds == memory.TypeFact),
	).QueryRow(func(row pgx.Row) error { return row.Scan(&s.vectors.pgvector, &s.vectors.indexed) })
}

// probeVectors finds each target's nearest rows, by the bank's index if it has one.
func (s *lookup) probeVectors(batch *pgx.Batch) {
	first := slices.IndexFunc(s.targets, func(t target) bool { return len(t.vector) > 0 })
	if !s.vectors.indexed || first < 0 {
		s.scanExactly(batch)
		return
	}
	// The index yields more until enough rows pass the filters, but gives up where a scan would be quicker.
	batch.Queue(`SELECT set_config('hnsw.ef_search', '200', true), set_config('hnsw.iterative_scan', 'relaxed_order', true),
		set_config('hnsw.max_scan_tuples', '5000', true)`)
	v, dimensions := s.vectors.pgvector, len(s.targets[first].vector)
	// Statistics that predate the bank's growth would make sorting all its rows look cheap.
	preferIndexOrder(batch)
	s.findNearest(batch, `SELECT n, id, distance FROM unnest(@vectors::text[]::`+v+`.vector[]) WITH ORDINALITY q (wanted, n), LATERAL (
			SELECT e.id, e.vector::`+v+`.vector OPERATOR(`+v+`.<=>) wanted AS distance FROM embeddings e
			WHERE e.bank = @bank AND e.fact = @fact AND (SELECT {filters} FROM {table} t WHERE t.id = e.id)
			ORDER BY `+schema.IndexedVector(v, "e.vector", dimensions)+` OPERATOR(`+v+`.<=>) `+schema.IndexedVector(v, "wanted", dimensions)+`
			LIMIT @keep) nearest`)
	batch.Queue(`SELECT set_config('enable_sort', 'on', true)`)
}

// scanVectors makes up for an index that has found too few rows, as it does if few pass the filters.
func (s *lookup) scanVectors(batch *pgx.Batch) {
	if s.vectors.indexed {
		s.scanExactly(batch)
	}
}

func (s *lookup) scanExactly(batch *pgx.Batch) {
	// Many vectors share one scan and one cast. A single one is better off without the copy.
	materialized, v := "MATERIALIZED", s.vectors.pgvector
	if len(s.targets) == 1 {
		materialized = "NOT MATERIALIZED"
	}
	s.findNearest(batch, `WITH stored AS `+materialized+` (
			SELECT id, e.vector::`+v+`.vector FROM embeddings e JOIN {table} t USING (id)
			WHERE e.bank = @bank AND t.bank = @bank AND e.fact = @fact AND {filters})
		SELECT n, id, distance FROM unnest(@vectors::text[]::`+v+`.vector[]) WITH ORDINALITY q (wanted, n),
			LATERAL (SELECT id, vector OPERATOR(`+v+`.<=>) wanted AS distance FROM stored ORDER BY distance LIMIT @keep) nearest`)
}

// findNearest runs a search for the targets that have a vector and still lack some of their nearest rows.
func (s *lookup) findNearest(batch *pgx.Batch, search string) {
	var owners []int
	var vectors []string
	for i, n := range s.targets {
		if len(n.vector) > 0 && len(s.distances[i]) < s.limits.keep && s.hasVectors() {
			owners, vectors = append(owners, i), append(vectors, vectorLiteral(n.vector))
			s.distances[i] = map[int64]float64{}
		}
	}
	if len(vectors) == 0 {
		return
	}
	// A vector of zeros is at a distance of NaN from all.
	s.queue(batch, search+` WHERE distance <> 'NaN'`,
		pgx.NamedArgs{"vectors": vectors, "fact": s.table.holds == memory.TypeFact, "keep": s.limits.keep},
	).Query(func(rows pgx.Rows) error {
		var n int
		var id int64
		var distance float64
		_, err := pgx.ForEachRow(rows, []any{&n, &id, &distance}, func() error {
			s.distances[owners[n-1]][id] = distance
			return nil
		})
		return err
	})
}

func vectorLiteral(vector []float32) string {
	literal := []byte{'['}
	for i, x := range vector {
		if i > 0 {
			literal = append(literal, ',')
		}
		literal = strconv.AppendFloat(literal, float64(x), 'g', -1, 32)
	}
	return string(append(literal, ']'))
}
