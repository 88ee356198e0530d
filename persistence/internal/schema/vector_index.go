package schema

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A large bank gets an HNSW index for its facts, and one for its observations. In an index
// that all banks shared, a search would wade through other banks' neighbours.
const (
	// indexFrom is the number of rows from which an index is worth the cost of keeping it up.
	indexFrom = 20_000
	// mostIndexes bounds them, since Postgres considers each for every statement on the table.
	mostIndexes = 200
	// mostDimensions is pgvector's limit for an index.
	mostDimensions = 4000

	vectorIndexes = `FROM pg_index WHERE indrelid = 'embeddings'::regclass AND indexrelid::regclass::text LIKE 'embeddings\_of\_%'`
)

// VectorIndex is the name that the index of a bank's facts or observations has, if there is one.
func VectorIndex(bank string, facts bool) string {
	digest := sha256.Sum256(fmt.Append(nil, facts, bank))
	return fmt.Sprintf("embeddings_of_%x", digest[:16])
}

// IndexedVector is the SQL for a vector in the form that an index holds. Half precision
// halves the index, and a length of 1 keeps every value within its range.
func IndexedVector(pgvector, vector string, dimensions int) string {
	return fmt.Sprintf("(%[1]s.l2_normalize(%[2]s::%[1]s.vector)::%[1]s.halfvec(%[3]d))", pgvector, vector, dimensions)
}

// IndexVectors builds the indexes that a bank is large enough for, and counts them. It
// leaves that to a later call while another is building.
func IndexVectors(ctx context.Context, pool *pgxpool.Pool, bank string) (built int, err error) {
	for _, facts := range []bool{true, false} {
		index := vectorIndex{pool: pool, bank: bank, facts: facts}
		if wanted, err := index.wanted(ctx); err != nil {
			return built, err
		} else if !wanted {
			continue
		}
		err := withLock(ctx, pool, "retaind vector index", false, func() error {
			if wanted, err := index.wanted(ctx); err != nil || !wanted { // another may just have built it
				return err
			}
			built++
			return index.build(ctx)
		})
		if err != nil {
			return built, fmt.Errorf("index a bank's vectors: %w", err)
		}
	}
	return built, nil
}

type vectorIndex struct {
	pool  *pgxpool.Pool
	bank  string
	facts bool

	// wanted sets these. pgvector and literal are quoted for SQL.
	pgvector, literal string
	dimensions        int
}

// wanted is false with a pgvector older than 0.8, whose indexes can't fill a limit under a filter.
func (x *vectorIndex) wanted(ctx context.Context) (bool, error) {
	err := x.pool.QueryRow(ctx, `SELECT extnamespace::regnamespace::text, quote_literal(bank), embed_dimensions
		FROM banks, installation, pg_extension
		WHERE bank = $1 AND CASE WHEN $2 THEN facts ELSE observations END >= $3 AND embed_dimensions <= $4
			AND extname = 'vector' AND extversion !~ '^0[.][0-7][.]'
			AND NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass($5) AND indisvalid)
			AND NOT EXISTS (SELECT FROM pg_stat_progress_create_index WHERE datname = current_database() AND relid = 'embeddings'::regclass)
			AND (SELECT count(*) `+vectorIndexes+` AND indisvalid) < $6`,
		x.bank, x.facts, indexFrom, mostDimensions, VectorIndex(x.bank, x.facts), mostIndexes).Scan(&x.pgvector, &x.literal, &x.dimensions)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

func (x *vectorIndex) build(ctx context.Context) error {
	name := VectorIndex(x.bank, x.facts)
	// A build that was interrupted has left an invalid index behind.
	if _, err := x.pool.Exec(ctx, `DROP INDEX CONCURRENTLY IF EXISTS `+name); err != nil {
		return err
	}
	_, err := x.pool.Exec(ctx, fmt.Sprintf(`CREATE INDEX CONCURRENTLY %s ON embeddings USING hnsw (%s %s.halfvec_cosine_ops) WHERE bank = %s AND fact = %t`,
		name, IndexedVector(x.pgvector, "vector", x.dimensions), x.pgvector, x.literal, x.facts))
	return err
}

// DropVectorIndexes drops every bank's, since each is tied to the vectors' dimensions.
func DropVectorIndexes(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `DO $$ DECLARE index regclass; BEGIN
		FOR index IN SELECT indexrelid `+vectorIndexes+` LOOP
			EXECUTE format('DROP INDEX %s', index);
		END LOOP;
	END $$`)
	return err
}
