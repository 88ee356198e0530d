package consumer

import (
	"context"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// EstimateRebuild says what [Worker.Rebuild] should cost, and whether one is running. It changes nothing.
func (w *Worker) EstimateRebuild(ctx context.Context, bank string) (memory.Rebuild, error) {
	if err := memory.CheckBank(bank); err != nil {
		return memory.Rebuild{}, err
	}
	s, err := w.writer.Survey(ctx, bank, w.config.Batch)
	if err != nil {
		return memory.Rebuild{}, err
	}
	estimate := memory.Rebuild{Running: s.Running, Events: s.Events}
	if s.Chunks > 0 {
		w.addCalls(&estimate, w.extractors[0], s.Chunks, len(s.SomeChunks), func(n int) memory.Prompt {
			return memory.Prompt{Task: memory.Extract, Chunks: s.SomeChunks[:n]}
		})
	}
	if s.Facts > 0 {
		w.addCalls(&estimate, w.consolidators[0], s.Facts, len(s.SomeFacts), func(n int) memory.Prompt {
			return memory.Prompt{Task: memory.Consolidate, Facts: s.SomeFacts[:n], Observations: s.SomeObservations}
		})
	}
	return estimate, nil
}

// addCalls sizes the largest call that fits of a sample, and adds as many such calls as all the items need.
func (w *Worker) addCalls(estimate *memory.Rebuild, p *provider, items int64, sampled int, prompt func(n int) memory.Prompt) {
	if sampled == 0 {
		return // they were erased between the count and the sample
	}
	most, fits := p.model.Size(prompt(sampled))
	for !fits && sampled > 1 {
		sampled = sampled * 3 / 4
		most, fits = p.model.Size(prompt(sampled))
	}
	calls := (items + int64(sampled) - 1) / int64(sampled)
	estimate.Calls += calls
	estimate.InputTokens += calls * most.Input
	estimate.OutputTokens += calls * most.Output
	price, listed := w.config.Prices[p.account.Load().Model]
	if !listed {
		price = memory.Price{Input: p.rules.InputPrice, Output: p.rules.OutputPrice}
	}
	estimate.Cost += float64(calls) * price.Cost(most)
}

// Rebuild has a bank's facts and observations derived again from its events, as ordinary
// work under the budgets. The old ones answer recall until the new ones are complete, and
// corrections and deletions stay. It does not wait, and starts nothing if a rebuild is running.
func (w *Worker) Rebuild(ctx context.Context, bank string) (memory.Rebuild, error) {
	estimate, err := w.EstimateRebuild(ctx, bank)
	if err != nil {
		return estimate, err
	}
	estimate.Started, err = change(ctx, w, bank, func() (bool, []persistence.Request, error) { return w.writer.StartRebuild(ctx, bank) })
	estimate.Running = err == nil
	return estimate, err
}
