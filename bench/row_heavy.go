package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/model/builtin"
)

type fields = map[string]any

// heavy measures what single messages can cost a worker, the broker and other banks.
func (b *bench) heavy(ctx context.Context, r *result) error {
	r.Work = "`retaind serve` with 12 messages that expand, one of bad items, and one large replace"
	tags := make([]string, 100)
	for i := range tags {
		tags[i] = fmt.Sprintf("%0250d", i)
	}
	scenes := []func(context.Context, *instance) error{
		func(ctx context.Context, in *instance) error {
			return in.expand(ctx, r, "metadata", b.size(250), fields{"metadata": fields{"pad": strings.Repeat("m", 60_000)}})
		},
		func(ctx context.Context, in *instance) error {
			return in.expand(ctx, r, "tags and context", b.size(450), fields{"tags": tags, "context": strings.Repeat("A chat. ", 1000)})
		},
		func(ctx context.Context, in *instance) error { return in.rejectMany(ctx, r) },
		func(ctx context.Context, in *instance) error { return in.replaceMany(ctx, r) },
	}
	for _, scene := range scenes {
		for range b.runs {
			if err := b.withSite(ctx, func(ctx context.Context, s *site) error {
				in, err := s.newInstance(ctx, consumer.Config{Model: builtin.Model{}})
				if err != nil {
					return err
				}
				return scene(ctx, in)
			}); err != nil {
				return err
			}
		}
	}
	r.note("Memory is the peak until all is stored and a tenth is extracted. The replace runs with the model paused.")
	return nil
}

func (in *instance) serveBuiltin(ctx context.Context, use func(process) error) error {
	return in.site.withWorker(ctx, []string{useBuiltin}, use)
}

func (in *instance) send(ctx context.Context, bank string, body fields) error {
	encoded, err := json.Marshal(body)
	if err == nil {
		_, err = in.publisher.Publish(ctx, "retain."+bank, encoded)
	}
	return err
}

func lockers(from, n int) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = "Locker " + strconv.Itoa(from+i) + " is mine."
	}
	return items
}

// expand has a worker find 12 messages whose items all inherit the envelope's fields.
func (in *instance) expand(ctx context.Context, r *result, name string, items int, envelope fields) error {
	const messages = 12
	envelope["items"] = lockers(0, items)
	for i := range messages {
		if err := in.send(ctx, "user-"+strconv.Itoa(i), envelope); err != nil {
			return err
		}
	}
	return in.serveBuiltin(ctx, func(p process) error {
		if err := in.awaitStored(ctx); err != nil {
			return err
		}
		if err := await(ctx, "extraction", 100*time.Millisecond, func() (bool, error) {
			done, err := in.site.ingested(ctx)
			return done > messages*items/10, err
		}); err != nil {
			return err
		}
		peak, err := peakMemory(p.pid)
		r.add("items that inherit "+name, "MB", peak).under(200)
		return err
	})
}

// rejectMany counts the outcomes of a message of 30 KB whose items are all invalid.
func (in *instance) rejectMany(ctx context.Context, r *result) error {
	items := make([]struct{}, in.site.size(10_000))
	if err := in.send(ctx, "user", fields{"items": items}); err != nil {
		return err
	}
	return in.serveBuiltin(ctx, func(process) error {
		if err := in.awaitStored(ctx); err != nil {
			return err
		}
		if err := await(ctx, "the outcomes", 50*time.Millisecond, func() (bool, error) { return in.site.isEmpty(ctx, "outbox") }); err != nil {
			return err
		}
		stream, err := in.publisher.Stream(ctx, "RETAIND_OUTCOMES")
		if err != nil {
			return err
		}
		state := stream.CachedInfo().State
		r.add("bad items: outcomes", "messages", float64(state.Msgs))
		r.add("bad items: their size", "MB", float64(state.Bytes)/megabyte)
		return nil
	})
}

// replaceMany replaces an extracted document of 25,000 events, and meanwhile times another bank's events.
func (in *instance) replaceMany(ctx context.Context, r *result) error {
	const messages = 5
	s, items := in.site, in.site.size(5000)
	if err := in.SetPaused(ctx, true); err != nil {
		return err
	}
	return in.serveBuiltin(ctx, func(process) error {
		for i := range messages {
			if err := in.send(ctx, "large", fields{"document_id": "d", "items": lockers(i*items, items)}); err != nil {
				return err
			}
		}
		if err := in.awaitStored(ctx); err != nil {
			return err
		}
		if _, err := s.db.Exec(ctx, `INSERT INTO facts (id, bank, text, speaker, time, stated_at, sources, in_document, terms)
			SELECT nextval('ids'), 'large', text, '', now(), now(), ARRAY[id], true, '' FROM chunks;
			DELETE FROM tasks; UPDATE events SET state = 'ok'; ANALYZE`); err != nil {
			return err
		}

		began, longest := time.Now(), time.Duration(0)
		if err := in.send(ctx, "large", fields{"document_id": "d", "update_mode": "replace", "content": "I have no locker."}); err != nil {
			return err
		}
		for n, replaced := 0, false; !replaced; n++ {
			id, sent := strconv.Itoa(n), time.Now()
			if err := in.send(ctx, "small", fields{"id": id, "content": "I have " + id + " cats."}); err != nil {
				return err
			}
			if err := await(ctx, "the other bank's event", 10*time.Millisecond, func() (bool, error) {
				return one[bool](ctx, s.db, `SELECT EXISTS (SELECT FROM events WHERE bank = 'small' AND key = '`+id+`')`)
			}); err != nil {
				return err
			}
			longest = max(longest, time.Since(sent))
			var err error
			if replaced, err = s.isEmpty(ctx, "facts"); err != nil {
				return err
			}
		}
		r.add("the replace", "s", time.Since(began).Seconds())
		r.add("another bank's longest wait", "s", longest.Seconds()).under(1)
		return nil
	})
}
