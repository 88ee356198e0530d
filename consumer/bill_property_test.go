package consumer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// A randomMessage has Items, of which every Every-th is poison, or none if that is 0.
type randomMessage struct {
	Items, Every, ContextBytes, Padding int
	Fault                               sim.Fault
	Stage                               memory.Purpose
}

var (
	ownFaults = []sim.Fault{sim.Junk, sim.CutOff, sim.InventedIDs, sim.Refused}
	stages    = []memory.Purpose{memory.Extract, memory.Consolidate}
)

var randomMessages = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) randomMessage {
	return randomMessage{
		Items: rapid.SampledFrom([]int{60, 1, 5, 25}).Draw(t, "items"), Every: rapid.SampledFrom([]int{1, 0, 3, 20}).Draw(t, "every"),
		ContextBytes: rapid.SampledFrom([]int{0, 100, 4000}).Draw(t, "context"), Padding: rapid.SampledFrom([]int{0, 0, 1000}).Draw(t, "padding"),
		Fault: rapid.SampledFrom(ownFaults).Draw(t, "fault"), Stage: rapid.SampledFrom(stages).Draw(t, "stage"),
	}
}), 1, 3)

func marker(stage memory.Purpose, fault sim.Fault) string { return fmt.Sprintf("x%s%sx", stage, fault) }

// sendRandom sends a bank its messages, and returns how many of their events there are,
// and how many of those are poison.
func (r *rig) sendRandom(bank string, messages []randomMessage) (events, poisons int64) {
	for _, m := range messages {
		items := make([]string, m.Items)
		for i := range items {
			word := "thing"
			if events++; m.Every > 0 && i%m.Every == 0 {
				word, poisons = marker(m.Stage, m.Fault), poisons+1
			}
			items[i] = fmt.Sprintf("The %s %d is in %s.%s", word, events, bank, strings.Repeat(" ", m.Padding))
		}
		r.send(bank, fields{"items": items, "context": strings.Repeat("word ", m.ContextBytes/5)})
	}
	return events, poisons
}

// overBound sends each seed's messages to a bank of its own, and lets the work run until
// it is all done or held. It returns the banks whose failed calls cost more than the bound.
// When the faults have stopped, it checks that nothing was lost.
func overBound(t *testing.T, allowance, bound int64, seeds ...int) (banks []string) {
	r := newAuditedRig(t)
	p := &r.config.Rules.Policy
	p.BankWasteTokens, r.config.Slots, r.config.Batch = allowance, 4, 10
	p.BackoffBase, p.BackoffCap = time.Hour, time.Hour
	var faults sim.Config
	for _, stage := range stages {
		for _, fault := range ownFaults {
			faults.Poisons = append(faults.Poisons, sim.Poison{Marker: marker(stage, fault), Purpose: stage, Fault: fault})
		}
	}
	// Rate limits hit any call, and cost no one anything.
	faults.Fault, faults.Rate, faults.RetryAfter = sim.Throttled, 0.02, time.Millisecond
	r.sim.Set(faults)
	w := r.start()
	bankOf := func(seed int) string { return fmt.Sprintf("bank%dx", seed) }
	events, poisons := map[int]int64{}, map[int]int64{}
	for _, seed := range seeds {
		events[seed], poisons[seed] = r.sendRandom(bankOf(seed), randomMessages.Example(seed))
	}
	r.stored()
	// A task's own delay is skipped, so that only the allowance can hold work back.
	for moved := 1; moved > 0; {
		r.until("nothing can run", func(s view.Status) bool { return s.Operations.Queued+s.Operations.Running == 0 })
		r.exec(`UPDATE tasks SET not_before = now() WHERE gave_up_at IS NULL`)
		moved = r.number(`WITH due AS (UPDATE operations SET not_before = NULL, owner = '', batch_until = now()
			WHERE cause <> 'over_allowance' AND not_before > now() RETURNING 1) SELECT count(*) FROM due`)
	}
	for _, seed := range seeds {
		failed := slices.DeleteFunc(r.calls("", bankOf(seed)), func(c sim.Call) bool { return c.Fault == "" })
		// Past the allowance come the calls in flight, and one of new work for each stage.
		if total, largest := billed(failed); total > bound+(4+2)*largest {
			banks = append(banks, bankOf(seed))
		}
	}

	r.sim.Set(sim.Config{})
	r.until("wakes have seen the work through", func(s view.Status) bool {
		if s.Operations.Waiting > 0 {
			must(w.Wake(t.Context(), ""))(t)
		}
		return s.Operations == view.OperationCounts{}
	})
	for _, seed := range seeds {
		s := r.status(bankOf(seed))
		innocents := r.number(`SELECT count(*) FROM facts WHERE bank = $1 AND text LIKE 'The thing %' AND id IN (SELECT fact FROM evidence)`, bankOf(seed))
		if s.Events.Ingested != events[seed] || int64(innocents) != events[seed]-poisons[seed] {
			t.Errorf("seed %d: %d innocent events are consolidated, with %+v, after %+v", seed, innocents, s.Counts, randomMessages.Example(seed))
		}
	}
	return banks
}

const testAllowance = 10_000

var billSeeds = []int{1, 2, 3, 4, 5, 6, 7, 8}

func TestNoRandomMessageTakesABankPastItsBound(t *testing.T) {
	if banks := overBound(t, testAllowance, testAllowance, billSeeds...); len(banks) > 0 {
		t.Errorf("%v passed the bound", banks)
	}
}

func TestWithTheAllowanceOffSomeRandomMessageDoes(t *testing.T) {
	if banks := overBound(t, 0, testAllowance, billSeeds...); len(banks) == 0 {
		t.Error("no bank passed the bound, so the messages prove nothing")
	}
}
