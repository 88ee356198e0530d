package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/files"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/model/openai"
)

const needsData = "NOT RUN: it needs real conversations; give a JSON Lines file of events with -data"

// A bill is what the simulated provider charged for.
type bill struct{ calls, prompt, extractionPrompt, facts float64 }

func (b *bench) cost(ctx context.Context, r *result) error {
	if b.data == "" {
		r.Work = needsData
		return nil
	}
	messages, events, err := readMessages(b.data, b.quick)
	if err != nil {
		return err
	}
	r.Work = fmt.Sprintf("%d events of %s, published at once, through the OpenAI client and the simulator", events, filepath.Base(b.data))
	for range b.runs {
		batched, err := b.bill(ctx, messages, batchSize)
		if err != nil {
			return err
		}
		single, err := b.bill(ctx, messages, 1)
		if err != nil {
			return err
		}
		if batched.facts != single.facts {
			return fmt.Errorf("batches made %g facts, and single calls %g", batched.facts, single.facts)
		}
		r.add("calls an event", "", batched.calls/float64(events)).atMost(0.1)
		r.add("calls an event, with a batch of 1", "", single.calls/float64(events))
		r.add("prompt tokens an event", "", batched.prompt/float64(events))
		r.add("prompt tokens", "", batched.prompt)
		r.add("prompt tokens, with a batch of 1", "", single.prompt)
		r.add("share of the prompt tokens", "×", batched.prompt/single.prompt).atMost(0.2)
		r.add("share of the prompt tokens, in extraction alone", "×", batched.extractionPrompt/single.extractionPrompt)
	}
	r.note("A batch of 1 is a call for each event and another for each fact. Tokens are as the simulator counts them.")
	return nil
}

func readMessages(path string, quick bool) (messages []message, events int, err error) {
	const quickEvents = 100
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	for m, err := range files.Read(file, path, files.Options{Format: "json"}) {
		if err != nil {
			return nil, 0, fmt.Errorf("%s, line %d: %w", path, m.Line, err)
		}
		if len(m.Events) == 0 {
			continue // only a flush
		}
		messages = append(messages, message{m.Bank, m.Events[0].ID, slices.Clone(m.Body)})
		if events += len(m.Events); quick && events >= quickEvents {
			break
		}
	}
	if events == 0 {
		return nil, 0, fmt.Errorf("%s holds no events", path)
	}
	return messages, events, nil
}

func (b *bench) bill(ctx context.Context, messages []message, batch int) (total bill, err error) {
	simulator := sim.New(sim.Config{})
	provider := httptest.NewServer(simulator)
	defer provider.Close()
	model := openai.New(openai.Config{BaseURL: provider.URL + "/v1", Model: "sim"})
	defer model.Close()
	err = b.withSite(ctx, func(ctx context.Context, s *site) error {
		in, err := s.newInstance(ctx, consumer.Config{Model: model, Batch: batch, Slots: b.workers[retaindArm]})
		if err != nil {
			return err
		}
		if err := in.start(ctx); err != nil {
			return err
		}
		if err := in.publish(ctx, slices.Values(messages)); err != nil {
			return err
		}
		total, err = in.finalBill(ctx, simulator)
		return err
	})
	b.say("batch of %d: %g calls", batch, total.calls)
	return total, err
}

// finalBill waits until all is done, and reads the ledger.
func (in *instance) finalBill(ctx context.Context, simulator *sim.Server) (total bill, err error) {
	if err := in.awaitIdle(ctx); err != nil {
		return total, err
	}
	var undone int
	err = in.site.db.QueryRow(ctx, `SELECT sum(calls), sum(input), sum(input) FILTER (WHERE kind = 'extract'), (SELECT count(*) FROM facts),
		(SELECT count(*) FROM tasks) + (SELECT count(*) FROM rejections) + (SELECT count(*) FROM facts WHERE NOT EXISTS (SELECT FROM evidence WHERE fact = id))
		FROM usage WHERE bank = ''`).Scan(&total.calls, &total.prompt, &total.extractionPrompt, &total.facts, &undone)
	switch {
	case err != nil:
		return total, err
	case undone > 0:
		return total, fmt.Errorf("%d events or facts were rejected, given up or left unconsolidated", undone)
	case int(total.calls) != simulator.Stats().Calls:
		return total, errors.New("the ledger and the simulator disagree on the number of calls")
	}
	return total, nil
}
