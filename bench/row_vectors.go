package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

const dimensions = 384

// vectors compares recall with embeddings in a bank that is scanned, and in one that has an index.
func (b *bench) vectors(ctx context.Context, r *result) error {
	if has, err := one[bool](ctx, b.admin, `SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector')`); err != nil || !has {
		r.Work = "NOT RUN: it needs pgvector; set RETAIND_POSTGRES_BIN to a Postgres that has it"
		return err
	}
	small := load{prefix: "small", events: b.size(10_000), banks: 1}
	large := load{prefix: "large", first: small.events, events: b.size(100_000), banks: 1}
	requests := max(b.size(300), 20)
	r.Work = fmt.Sprintf("%d recalls through `retaind serve`, with vectors of %d dimensions, in banks of %d and %d facts", requests, dimensions, small.events, large.events)
	return b.withSite(ctx, func(ctx context.Context, s *site) error {
		if err := s.seedMemories(ctx, small, large); err != nil {
			return err
		}
		if err := s.seedVectors(ctx); err != nil {
			return err
		}
		if err := s.indexAndCompare(ctx, r, large.bank(0)); err != nil {
			return err
		}
		embedder := httptest.NewServer(http.HandlerFunc(serveEmbeddings))
		s.onClose(func() error { embedder.Close(); return nil })
		p, err := s.startServed(ctx, broker{}, "RETAIND_EMBED_MODEL=words", "RETAIND_EMBED_BASE_URL="+embedder.URL)
		if err != nil {
			return err
		}
		w := newWriter(0)
		for range b.runs {
			for _, l := range []load{small, large} {
				times := make([]time.Duration, requests)
				for i := range times {
					if times[i], _, err = get(ctx, p.url+"/v1/banks/"+l.bank(0)+"/recall?q="+url.QueryEscape(w.question())); err != nil {
						return err
					}
				}
				slices.Sort(times)
				r.add(l.prefix+": p50", "ms", 1000*times[requests/2].Seconds())
				r.add(l.prefix+": p99", "ms", 1000*times[requests*99/100].Seconds())
			}
		}
		if c, err := p.scrape(ctx); err != nil || c["retaind_model_calls_total embed ok"] < int64(2*b.runs*requests) {
			return fmt.Errorf("not every recall had a vector: %w", err)
		}
		r.ratio("large against small", "large: p99", "small: p99").atMost(2)
		r.note("The indexes are built with a maintenance_work_mem of 512 MB.")
		r.note("Each fact has an observation, and both have a vector: the sum of a random vector for each of their words.")
		return nil
	})
}

// indexAndCompare ranks by vectors alone, first with a scan and then with the bank's indexes.
func (s *site) indexAndCompare(ctx context.Context, r *result, bank string) error {
	store, err := s.openStore(ctx)
	if err != nil {
		return err
	}
	questions := max(s.size(100), 10)
	began := time.Now()
	exact, err := nearest(ctx, store, bank, questions)
	if err != nil {
		return err
	}
	r.add("large, with a scan: mean", "ms", 1000*time.Since(began).Seconds()/float64(questions))
	began = time.Now()
	built, err := store.IndexVectors(ctx, bank)
	if err != nil {
		return err
	}
	r.add("indexes built", "", float64(built))
	r.add("building them", "s", time.Since(began).Seconds())
	indexed, err := nearest(ctx, store, bank, questions)
	if err != nil {
		return err
	}
	var found, wanted float64
	for i, texts := range exact {
		for _, text := range texts {
			if wanted++; slices.Contains(indexed[i], text) {
				found++
			}
		}
	}
	r.add("share of the scan's first ten", "%", 100*found/wanted).atLeast(95)
	return nil
}

// nearest returns the first ten results for the vectors of some questions. Its words match nothing.
func nearest(ctx context.Context, store *persistence.Store, bank string, questions int) ([][]string, error) {
	w, texts := newWriter(1), make([][]string, questions)
	for i := range texts {
		results, err := store.Recall(ctx, bank, memory.Query{Text: "xyzzy"}, embed(w.question()))
		if err != nil || len(results) != 10 {
			return nil, fmt.Errorf("recall gave %d results: %w", len(results), err)
		}
		for _, result := range results {
			texts[i] = append(texts[i], result.Text)
		}
	}
	return texts, nil
}

func (s *site) seedVectors(ctx context.Context) error {
	s.say("seeding vectors")
	rows, _ := s.db.Query(ctx, `SELECT id, bank, true, text FROM facts UNION ALL SELECT id, bank, false, text FROM observations`)
	defer rows.Close()
	_, err := s.db.CopyFrom(ctx, pgx.Identifier{"embeddings"}, []string{"id", "bank", "fact", "vector"}, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		row, err := rows.Values()
		if err == nil {
			row[3] = embed(fmt.Sprint(row[3]))
		}
		return row, err
	}))
	if err != nil {
		return err
	}
	_, err = s.db.Exec(ctx, fmt.Sprintf(`CREATE EXTENSION vector; ANALYZE embeddings;
		UPDATE installation SET embed_model = 'words', embed_dimensions = %d;
		ALTER DATABASE %s SET maintenance_work_mem = '512MB'`, dimensions, s.name))
	return err
}

var wordVectors sync.Map

// embed gives texts that share words vectors that are near each other.
func embed(text string) []float32 {
	sum := make([]float32, dimensions)
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		word = strings.Trim(word, ".,?:")
		known, ok := wordVectors.Load(word)
		if !ok {
			random, vector := rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(word))))), new([dimensions]float32)
			for i := range vector {
				vector[i] = float32(random.NormFloat64())
			}
			known, _ = wordVectors.LoadOrStore(word, vector)
		}
		for i, x := range known.(*[dimensions]float32) {
			sum[i] += x
		}
	}
	return sum
}

func serveEmbeddings(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var data []fields
	for i, text := range request.Input {
		data = append(data, fields{"index": i, "embedding": embed(text)})
	}
	_ = json.NewEncoder(w).Encode(fields{"data": data}) // the worker counts a failure
}
