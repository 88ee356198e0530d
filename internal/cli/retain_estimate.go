package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/retaind/retaind/internal/files"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/server"
)

// firstDailyTokens is the budget of a fleet that nobody has given one.
const firstDailyTokens = 20_000_000

const (
	// assumedFactBytes is how much text an estimate takes to hold one fact.
	assumedFactBytes = 150
	// maxHeldBytes bounds the unfinished batches of files that mix many banks.
	maxHeldBytes = 32 << 20
)

// An estimate is what retaining some files should cost.
type estimate struct {
	Chunks             int64 `json:"chunks"`
	Facts              int64 `json:"facts"`
	ExtractionCalls    int64 `json:"extraction_calls"`
	ConsolidationCalls int64 `json:"consolidation_calls"`
	InputTokens        int64 `json:"input_tokens"`
	OutputTokens       int64 `json:"output_tokens"`
	// Cost is 0 unless prices are set.
	Cost float64 `json:"cost,omitempty"`
	// The budgets are 0 for no limit, and Days is 0 if there is neither.
	DailyTokens     int64    `json:"daily_tokens"`
	BankDailyTokens int64    `json:"bank_daily_tokens"`
	Days            float64  `json:"days_of_budget"`
	Assumptions     []string `json:"assumptions"`
}

func (e *estimate) String() string {
	days := "there is no daily budget"
	if e.DailyTokens+e.BankDailyTokens > 0 {
		days = fmt.Sprintf("%.2f days (RETAIND_DAILY_TOKENS=%d, RETAIND_BANK_DAILY_TOKENS=%d)", e.Days, e.DailyTokens, e.BankDailyTokens)
	}
	cost := ""
	if e.Cost > 0 {
		cost = fmt.Sprintf(", which cost %.2f", e.Cost)
	}
	return fmt.Sprintf("Calls:   about %d (%d to extract, %d to consolidate)\nTokens:  up to %d (%d in, %d out)%s\nBudget:  %s\nThis assumes:\n  - %s\n",
		e.ExtractionCalls+e.ConsolidationCalls, e.ExtractionCalls, e.ConsolidationCalls,
		e.InputTokens+e.OutputTokens, e.InputTokens, e.OutputTokens, cost, days, strings.Join(e.Assumptions, "\n  - "))
}

func (r *retainRun) estimate(ctx context.Context) error {
	s, err := server.ConfigFromEnv()
	if err != nil {
		return err
	}
	model := openai.New(openai.Config{ContextTokens: s.LLMContextTokens, MaxOutputTokens: s.LLMMaxOutputTokens})
	defer model.Close()
	e := estimator{model: model, batch: s.LLMBatch, banks: map[string]*bankEstimate{}}
	if err := r.read(ctx, e.add); err != nil {
		return err
	}
	e.flush()

	e.Cost = s.Price(s.LLMModel).Cost(memory.Usage{Input: e.InputTokens, Output: e.OutputTokens})
	e.DailyTokens, e.BankDailyTokens = *cmp.Or(s.DailyTokens, new(int64(firstDailyTokens))), *cmp.Or(s.BankDailyTokens, new(int64(0)))
	if e.DailyTokens > 0 {
		e.Days = float64(e.InputTokens+e.OutputTokens) / float64(e.DailyTokens)
	}
	for _, bank := range e.banks {
		if e.BankDailyTokens > 0 {
			e.Days = max(e.Days, float64(bank.tokens)/float64(e.BankDailyTokens))
		}
	}
	e.Assumptions = []string{
		"every event is new, and no call fails",
		fmt.Sprintf("a call takes up to %d chunks or facts of one bank, within a context of %d tokens", s.LLMBatch, s.LLMContextTokens),
		fmt.Sprintf("every %d bytes of text give a fact, and consolidation is shown up to %d observations", assumedFactBytes, persistence.MaxRelated),
		"every answer is as long as it may be; most are far shorter, but a model that reasons can use more",
		"no embeddings and no mental models",
	}
	r.result.Estimate = &e.estimate
	return nil
}

// An estimator batches events as the workers would, and sizes the calls.
type estimator struct {
	estimate
	model memory.Model
	batch int
	banks map[string]*bankEstimate
	held  int
}

type bankEstimate struct {
	chunks       []memory.Chunk
	facts        []memory.Fact
	observations int
	tokens       int64
}

func (e *estimator) add(_ int, m files.Message) error {
	bank := e.banks[m.Bank]
	if bank == nil {
		bank = &bankEstimate{}
		e.banks[m.Bank] = bank
	}
	for _, event := range m.Events {
		for _, text := range memory.Split(event.Content) {
			e.Chunks++
			e.held += len(text) + len(event.Context)
			bank.chunks = append(bank.chunks, memory.Chunk{
				ID: e.Chunks, Text: text, Role: event.Role, Name: event.Name, Context: event.Context, Time: event.Time,
			})
			e.drain(bank, e.batch)
		}
	}
	if e.held > maxHeldBytes {
		e.flush()
	}
	return nil
}

func (e *estimator) flush() {
	for _, bank := range e.banks {
		e.drain(bank, 1)
		bank.chunks, bank.facts = nil, nil
	}
	e.held = 0
}

// drain makes a bank's calls while it has at least the given number of chunks or facts.
func (e *estimator) drain(bank *bankEstimate, least int) {
	for len(bank.chunks) >= least {
		n := e.call(bank, len(bank.chunks), func(n int) memory.Prompt {
			return memory.Prompt{Task: memory.Extract, Chunks: bank.chunks[:n]}
		})
		for _, chunk := range bank.chunks[:n] {
			e.held -= len(chunk.Context)
			for text := chunk.Text; text != ""; text = text[min(len(text), assumedFactBytes):] {
				e.Facts++
				bank.facts = append(bank.facts, memory.Fact{ID: e.Facts, Text: text[:min(len(text), assumedFactBytes)], Speaker: chunk.Role})
			}
		}
		e.ExtractionCalls++
		bank.chunks = bank.chunks[n:]
	}
	for len(bank.facts) >= least {
		related := make([]memory.Observation, min(bank.observations, persistence.MaxRelated))
		for i := range related {
			related[i] = memory.Observation{ID: int64(i + 1), Text: bank.facts[i%len(bank.facts)].Text}
		}
		n := e.call(bank, len(bank.facts), func(n int) memory.Prompt {
			return memory.Prompt{Task: memory.Consolidate, Facts: bank.facts[:n], Observations: related}
		})
		for _, fact := range bank.facts[:n] {
			e.held -= len(fact.Text)
		}
		e.ConsolidationCalls++
		bank.facts, bank.observations = bank.facts[n:], bank.observations+n
	}
}

// call counts the tokens of a prompt that fits, and returns how many items it takes.
func (e *estimator) call(bank *bankEstimate, waiting int, prompt func(n int) memory.Prompt) int {
	n := min(waiting, e.batch)
	most, fits := e.model.Size(prompt(n))
	for !fits && n > 1 {
		n = n * 3 / 4
		most, fits = e.model.Size(prompt(n))
	}
	e.InputTokens += most.Input
	e.OutputTokens += most.Output
	bank.tokens += most.Total()
	return n
}
