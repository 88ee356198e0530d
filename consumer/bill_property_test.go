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

// These are the limits of a message.
const mostItems, mostContext = 10_000, 8 << 10

// statements is how many of a message's items state a fact. The rest are questions, which
// are extracted all the same, but leave nothing to consolidate and so keep the test quick.
const statements = 60

var (
	ownFaults = []sim.Fault{sim.Junk, sim.CutOff, sim.InventedIDs, sim.Refused, sim.TooLarge, sim.ServerError, sim.Reset, sim.BadRequest}
	stages    = []memory.Purpose{memory.Extract, memory.Consolidate}
)

// randomMessages draws one to three messages of up to the given number of items.
func randomMessages(items int) *rapid.Generator[[]randomMessage] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) randomMessage {
		return randomMessage{
			Items: rapid.SampledFrom([]int{items, 1, 5, 25}).Draw(t, "items"), Every: rapid.SampledFrom([]int{1, 0, 3, 20}).Draw(t, "every"),
			ContextBytes: rapid.SampledFrom([]int{0, 100, mostContext}).Draw(t, "context"), Padding: rapid.SampledFrom([]int{0, 0, 4000}).Draw(t, "padding"),
			Fault: rapid.SampledFrom(ownFaults).Draw(t, "fault"), Stage: rapid.SampledFrom(stages).Draw(t, "stage"),
		}
	}), 1, 3)
}

// smallBanks gives each of a number of banks its messages.
func smallBanks(n int) (banks [][]randomMessage) {
	for seed := range n {
		banks = append(banks, randomMessages(statements).Example(seed))
	}
	return banks
}

func marker(stage memory.Purpose, fault sim.Fault) string { return fmt.Sprintf("x%s%sx", stage, fault) }

// sendRandom sends a bank its messages, and returns how many of their events there are,
// and how many of those state a fact and are not poison.
func (r *rig) sendRandom(bank string, messages []randomMessage) (events, innocents int64) {
	for _, m := range messages {
		items := make([]string, m.Items)
		for i := range items {
			word := "thing"
			if events++; m.Every > 0 && i%m.Every == 0 {
				word = marker(m.Stage, m.Fault)
			} else if i < statements {
				innocents++
			}
			if items[i] = fmt.Sprintf("Is the %s %d in %s?", word, events, bank); i < statements {
				// The padding makes an event of more than one chunk.
				items[i] = fmt.Sprintf("The %s %d is in %s.%s", word, events, bank, strings.Repeat(" Is it in "+bank+"?", m.Padding/18))
			}
		}
		// The context is inherited by each item, and all of them together may have 16 MiB.
		r.send(bank, fields{"items": items, "context": strings.Repeat("word ", min(m.ContextBytes, 15<<20/m.Items)/5)})
	}
	return events, innocents
}

// wasted returns the calls that poison failed, and the retries of the extractions among them.
// An error reports no usage, so it counts at a little under the size of the smallest prompt.
func wasted(calls []sim.Call) []sim.Call {
	failed := map[string]bool{}
	for i, c := range calls {
		if slices.Contains(ownFaults, c.Fault) && c.Fault != sim.TooLarge {
			calls[i].Usage.Input = max(c.Usage.Input, 300)
		}
	}
	return slices.DeleteFunc(calls, func(c sim.Call) bool {
		if !slices.Contains(ownFaults, c.Fault) {
			return !slices.ContainsFunc(c.Prompt.Chunks, func(c memory.Chunk) bool { return failed[c.Text] && strings.Contains(c.Text, "he thing") })
		}
		for _, chunk := range c.Prompt.Chunks {
			failed[chunk.Text] = c.Fault != sim.TooLarge // halving a batch is ordinary work
		}
		return false
	})
}

// overBound sends each bank its messages in an outage, ends that, and lets the work run until
// it is all done or held. It returns the banks whose waste has passed the bound. When the
// faults have stopped, it checks that nothing was lost.
func (r *rig) overBound(allowance, bound int64, messages [][]randomMessage) (banks []string) {
	t, p := r.t, &r.config.Rules.Policy
	p.BankWasteTokens, r.config.Slots = allowance, 4
	p.BackoffBase, p.BackoffCap, p.ProbeInterval = time.Hour, time.Hour, 20*time.Millisecond
	r.sim.Set(sim.Config{Fault: sim.Unavailable})
	w := r.start()
	bankOf := func(i int) string { return fmt.Sprintf("bank%dx", i) }
	events, innocents := map[int]int64{}, map[int]int64{}
	for i := range messages {
		events[i], innocents[i] = r.sendRandom(bankOf(i), messages[i])
	}
	r.stored()
	r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == "unavailable" })

	// Rate limits hit any call, and cost no one anything.
	faults := sim.Config{Fault: sim.Throttled, Rate: 0.02, RetryAfter: time.Millisecond}
	for _, stage := range stages {
		for _, fault := range ownFaults {
			faults.Poisons = append(faults.Poisons, sim.Poison{Marker: marker(stage, fault), Purpose: stage, Fault: fault})
		}
	}
	r.sim.Set(faults)
	r.awaitLog("work resumes")
	// A task's own delay is skipped, so that only the allowance can hold work back. A fact
	// that brings the provider down is never given up, so the passes must be counted.
	for pass, moved := 0, 1; moved > 0 && pass < 8; pass++ {
		r.until("nothing can run", func(s view.Status) bool { return s.Operations.Queued+s.Operations.Running == 0 })
		r.exec(`UPDATE tasks SET not_before = now() WHERE gave_up_at IS NULL AND not_before > now()`)
		moved = r.number(`WITH due AS (UPDATE operations SET not_before = NULL, owner = '', batch_until = now()
			WHERE cause <> 'over_allowance' AND not_before > now() RETURNING 1) SELECT count(*) FROM due`)
	}
	for i := range messages {
		total, largest := billed(wasted(r.calls("", bankOf(i))))
		t.Logf("%s wasted %d tokens on %+v", bankOf(i), total, messages[i])
		// Past the allowance come the calls in flight, and one of new work for each stage.
		if total > bound+(3+2)*largest {
			banks = append(banks, bankOf(i))
		}
	}

	r.sim.Set(sim.Config{})
	r.until("wakes have seen the work through", func(s view.Status) bool {
		if s.Operations.Waiting > 0 {
			must(w.Wake(t.Context(), ""))(t)
		}
		return s.Operations == view.OperationCounts{}
	})
	for i := range messages {
		s := r.status(bankOf(i))
		done := r.number(`SELECT count(*) FROM facts WHERE bank = $1 AND text LIKE 'The thing %' AND id IN (SELECT fact FROM evidence)`, bankOf(i))
		if s.Events.Ingested != events[i] || int64(done) != innocents[i] {
			t.Errorf("%s: %d of %d innocent events are consolidated, with %+v", bankOf(i), done, innocents[i], s.Counts)
		}
	}
	return banks
}

const testAllowance = 5000

func TestNoRandomMessageTakesABankPastItsBound(t *testing.T) {
	largest := randomMessages(mostItems).Filter(func(m []randomMessage) bool {
		return len(m) == 1 && m[0].Items == mostItems && m[0].Every > 0 && m[0].Stage == memory.Extract
	})
	// The audit would take longer than the test, with a message of this size.
	if banks := newRig(t).overBound(testAllowance, testAllowance, append(smallBanks(10), largest.Example(1))); len(banks) > 0 {
		t.Errorf("%v passed the bound", banks)
	}
}

func TestWithTheAllowanceOffSomeRandomMessageDoes(t *testing.T) {
	if banks := newAuditedRig(t).overBound(0, testAllowance, smallBanks(8)); len(banks) == 0 {
		t.Error("no bank passed the bound, so the messages prove nothing")
	}
}
