package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"
)

func (b *bench) reads(ctx context.Context, r *result) error {
	fleet := spread(b.size(1_000_000), b.size(1000))
	large := load{prefix: "large", first: fleet.events, events: b.size(100_000), banks: 1}
	requests := max(b.size(300), 20)
	r.Work = fmt.Sprintf("p99 of %d requests of each kind to `retaind serve`, one at a time", requests)
	return b.withSite(ctx, func(ctx context.Context, s *site) error {
		if err := s.seedMemories(ctx, fleet, large); err != nil {
			return err
		}
		var facts, inLarge int
		if err := s.db.QueryRow(ctx, `SELECT sum(facts), max(facts) FROM banks`).Scan(&facts, &inLarge); err != nil {
			return err
		}
		r.Work += fmt.Sprintf(", with %d facts over %d banks and %d in one large bank", facts-inLarge, fleet.banks, inLarge)
		p, err := s.startServed(ctx, broker{})
		if err != nil {
			return err
		}
		if _, err := s.db.Exec(ctx, "CHECKPOINT"); err != nil {
			return err
		}

		w := newWriter(0)
		bank := func(l load) string { return "/v1/banks/" + l.bank(w.IntN(l.banks)) }
		question := func() string { return "/recall?q=" + url.QueryEscape(w.question()) }
		const allTypes = "&types=observation,fact,event"
		for range b.runs {
			for _, kind := range []struct {
				name   string
				recall bool
				path   func() string
			}{
				{"status of the fleet", false, func() string { return "/v1/status" }},
				{"status of a bank", false, func() string { return bank(fleet) }},
				{"status of the large bank", false, func() string { return bank(large) }},
				{"recall in a bank", true, func() string { return bank(fleet) + question() }},
				{"recall in the large bank", true, func() string { return bank(large) + question() }},
				{"recall of all types in a bank", true, func() string { return bank(fleet) + question() + allTypes }},
				{"recall of all types in the large bank", true, func() string { return bank(large) + question() + allTypes }},
			} {
				times, answered := make([]time.Duration, requests), 0
				for i := range times {
					var items int
					if times[i], items, err = get(ctx, p.url+kind.path()); err != nil {
						return err
					}
					answered += min(items, 1)
				}
				if kind.recall && answered < requests/2 {
					return fmt.Errorf("%s found something for only %d questions of %d", kind.name, answered, requests)
				}
				slices.Sort(times)
				r.add(kind.name+": p50", "ms", 1000*times[requests/2].Seconds())
				r.add(kind.name+": p99", "ms", 1000*times[requests*99/100].Seconds()).under(50)
			}
		}
		r.note("The store is seeded once by SQL: events, chunks, the builtin model's facts with their real terms, and an observation for each fact.")
		r.note("It has no history, its indexes are built after the load, and it is vacuumed. Recall is by text, with no embeddings.")
		return nil
	})
}

// get times a request, and counts the items in its answer.
func get(ctx context.Context, address string) (took time.Duration, items int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, 0, err
	}
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if took = time.Since(began); err != nil {
		return 0, 0, err
	} else if response.StatusCode != http.StatusOK {
		return 0, 0, fmt.Errorf("GET %s: %s: %s", address, response.Status, body)
	}
	var answer struct{ Items []json.RawMessage }
	err = json.Unmarshal(body, &answer)
	return took, len(answer.Items), err
}
