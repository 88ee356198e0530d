//go:build integration && unix

package faults

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// A history is all that the checks may know of a run.
type history struct {
	rules
	events     []*event // by number
	calls      []call   // by number, which is their order of arrival
	troubles   []trouble
	orders     []order
	budgets    []budget
	deliveries []delivery
	keys       []*key

	banks   map[string]holdings
	vectors map[int64][]float32 // by the id of a fact or an observation
	end     ending
}

// rules are the settings that the workers ran with.
type rules struct {
	lease, backoff, backoffCap, timeout, drain time.Duration
	attempts, autoReplays, maxInFlight         int
	batchWait                                  time.Duration
	// extras turns embeddings and webhooks on, and keepsNothing turns RETAIND_KEEP_STORED off.
	extras, keepsNothing bool
}

type span struct{ from, to time.Time }

func (s span) overlaps(o span) bool { return !s.from.After(o.to) && !o.from.After(s.to) }

// A nature says what is wrong with an event, if anything. It is a word of the
// event's text, which is how the simulator knows a poison.
type nature string

const (
	sound   nature = "plain"
	twin    nature = "twin"    // has the text of the event before it, under a new id
	invalid nature = "invalid" // has a timestamp that is none
	junk    nature = "mouldy"  // its extraction is not JSON
	garbled nature = "garbled" // its extraction cites an invented id
	banned  nature = "banned"  // its extraction is refused
	cursed  nature = "cursed"  // its extraction is a 500
	fatal   nature = "fatal"   // its extraction kills the worker
	bitter  nature = "bitter"  // its fact's consolidation is not JSON
	moved   nature = "moved"   // contradicts others of its bank
	stacked nature = "stacked" // adds to others of its bank
)

func (n nature) related() bool { return n == moved || n == stacked }

// statedAt is the timestamp of a related event, which is out of the order of sending.
func statedAt(number int) time.Time {
	return time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(number+number%7*300) * time.Minute)
}

// questionOf is that of a bank's mental model.
func questionOf(bank string) string { return "List the crates of " + bank }

func (n nature) poison() bool {
	return slices.Contains([]nature{junk, garbled, banned, cursed, fatal}, n)
}

// An event is one that was published. It yields one fact, whose text ends with
// the number of the call that it came from.
type event struct {
	number         int
	bank, document string
	nature         nature
	// sends run from the first try to the broker's ack. Any try may have been stored.
	sends  []span
	tries  int
	chosen bool // for a deletion or a correction
}

func (e *event) id() string { return "e" + strconv.Itoa(e.number) }

func (e *event) text() string {
	if e.nature == twin {
		return fmt.Sprintf("Crate c%d is %s and sealed.", e.number-1, sound)
	}
	return fmt.Sprintf("Crate c%d is %s and sealed.", e.number, e.nature)
}

func (e *event) String() string { return fmt.Sprintf("%s event %s of %q", e.nature, e.id(), e.bank) }

var (
	crate = regexp.MustCompile(`Crate c(\d+) `)
	seal  = regexp.MustCompile(`sealed by k(\d+)\.`)
)

// numberIn is the number that the pattern finds in text, or -1.
func numberIn(pattern *regexp.Regexp, text string) int {
	if match := pattern.FindStringSubmatch(text); match != nil {
		if n, err := strconv.Atoi(match[1]); err == nil {
			return n
		}
	}
	return -1
}

// A call is one that reached the simulator.
type call struct {
	span
	number, worker int
	task           memory.Purpose
	// events are those whose chunks or facts it was to work on, and shown those
	// whose observations or turns came along.
	events, shown []int
	bank          string // that of its question, if it has one
	fault         sim.Fault
	abandoned     bool
	tokens        int64
}

func (c call) String() string {
	return fmt.Sprintf("%s call %d (worker %d, %s for %s, %d items, fault %q)",
		c.task, c.number, c.worker, c.from.Format("15:04:05.000"), c.to.Sub(c.from).Round(time.Millisecond), len(c.events), c.fault)
}

func (c call) answered() bool { return c.fault == "" && !c.abandoned }

func (c call) unavailable() bool {
	return slices.Contains([]sim.Fault{sim.Unavailable, sim.ServerError, sim.Reset, sim.Hang}, c.fault)
}

// free reports whether the provider turned the call away for a reason that is no attempt.
func (c call) free() bool {
	return slices.Contains([]sim.Fault{sim.Throttled, sim.BadKey, sim.NoCredit}, c.fault)
}

// A trouble is a time in which a worker could lose a round.
type trouble struct {
	span
	kind string
	// worker numbers a process, so a restart gets a new one.
	worker int
}

const (
	killed  = "killed"
	frozen  = "frozen"
	drained = "drained"
	cutOff  = "cut off" // from Postgres or the model
	// wentBack is for all workers: Postgres may have lost what it committed in the span.
	wentBack = "went back"

	anyWorker = -1
)

// The verbs of orders.
const (
	wake        = "wake"
	replay      = "replay"
	define      = "define" // a mental model
	forget      = "forget"
	deleteEvent = "delete an event"
	deleteFact  = "delete a fact"
	correct     = "correct a fact"
)

// An order is an operator's request, from its first try to its answer. Any try may
// have taken effect, and the last did.
type order struct {
	span
	verb, bank, document string
	lastTry              time.Time
	tries                int

	// A deletion or a correction is about an event and its fact. It is unsure if it ended in a 404:
	// its item had gone, or an earlier try took effect, which a failover may yet undo.
	event  *event
	fact   int64
	text   string
	unsure bool
}

func (o order) forgets(e *event) bool {
	return o.verb == forget && o.bank == e.bank && (o.document == "" || o.document == e.document)
}

// A delivery is a webhook that was accepted.
type delivery struct {
	call
	forged   bool
	ID, Type string
	Bank     string `json:"bank_id"`
	Data     struct {
		Events []string `json:"event_ids"`
	}
}

// A key is one that a tenant was given.
type key struct {
	id, secret, tenant string
	revoked            time.Time
	// own and foreign are the statuses that it got in the end, for a bank of its tenant's and for another.
	own, foreign int
}

// A budget is the tokens that each bank, or all together, might use in a span.
type budget struct {
	span
	bank, fleet int64
}

// holdings are what the API lists for a bank.
type holdings struct {
	events       []view.Event
	facts        []view.Fact
	observations []view.Observation
	models       []view.MentalModel
}

// current is the texts of the observations that are not history, by id.
func (held holdings) current() map[int64]string {
	texts := map[int64]string{}
	for _, o := range held.observations {
		if o.SupersededBy == 0 {
			texts[o.ID] = o.Text
		}
	}
	return texts
}

// An ending is the state in which a run was left.
type ending struct {
	// rested is when the fleet had come to rest, or was given up on.
	rested                       time.Time
	status                       view.Status
	retainMessages, workMessages uint64
}

// troubled reports whether the worker had trouble of one of the kinds in the span.
func (h *history) troubled(s span, worker int, kinds ...string) bool {
	return slices.ContainsFunc(h.troubles, func(t trouble) bool {
		return (worker == anyWorker || t.worker == anyWorker || t.worker == worker) && slices.Contains(kinds, t.kind) && t.overlaps(s)
	})
}

// late reports whether a call may have been admitted long before it arrived,
// because its worker was frozen in between.
func (h *history) late(c call) bool {
	return h.troubled(span{c.from.Add(-h.lease), c.from}, c.worker, frozen)
}

// refundable reports whether a clean shutdown may have cut the call short.
func (h *history) refundable(c call) bool {
	return h.troubled(span{c.from, c.to.Add(h.lease)}, c.worker, drained)
}

// mayBeLost reports whether the call's result may have gone unrecorded. Anyone's
// freeze counts, since the others may have to wait for its locks.
func (h *history) mayBeLost(c call) bool {
	s := span{c.from.Add(-h.lease), c.to.Add(h.lease)}
	return c.abandoned || h.troubled(s, c.worker, killed, drained, cutOff, wentBack) || h.troubled(s, anyWorker, frozen)
}

// undone reports whether Postgres may have lost the call's admission, and so its attempt and its cost.
func (h *history) undone(c call) bool {
	return h.troubled(span{c.from.Add(-h.lease), c.from}, anyWorker, wentBack)
}

// fallBacks counts the times that Postgres may have lost something of the span.
func (h *history) fallBacks(s span) (n int) {
	for _, t := range h.troubles {
		if t.kind == wentBack && t.overlaps(span{s.from.Add(-h.lease), s.to.Add(h.lease)}) {
			n++
		}
	}
	return n
}

// erasures counts the tries of all that takes something out of the bank in the span.
func (h *history) erasures(bank string, s span) int {
	return h.tries(forget, bank, s) + h.tries(deleteEvent, bank, s) + h.tries(deleteFact, bank, s) + h.tries(correct, bank, s)
}

// erasure is the deletion or correction of an event, if it had one. A later forget makes
// it unsure, since the event may then be sent anew.
func (h *history) erasure(e *event) (o order) {
	if !e.chosen {
		return o
	}
	o = h.orders[slices.IndexFunc(h.orders, func(o order) bool { return o.event == e })]
	o.unsure = o.unsure || slices.ContainsFunc(h.orders, func(f order) bool { return f.forgets(e) && f.to.After(o.from) })
	return o
}

// tries counts the tries of the orders with the verb that were about the bank in the span.
func (h *history) tries(verb, bank string, s span) (n int) {
	for _, o := range h.orders {
		if o.verb == verb && o.bank == bank && o.overlaps(s) {
			n += o.tries
		}
	}
	return n
}

// fate says whether an event must have been forgotten or deleted, or must have been kept.
// Neither holds if it was on its way during the last forget that covered it.
// lives is how often it may have been stored.
func (h *history) fate(e *event) (gone, kept bool, lives int) {
	kept, lives = true, 1
	first, last := slices.MinFunc(e.sends, func(a, b span) int { return a.from.Compare(b.from) }), e.sends[len(e.sends)-1]
	for _, o := range h.orders {
		if !o.forgets(e) {
			continue
		}
		gone, kept = gone || last.to.Before(o.lastTry), kept && last.from.After(o.to)
		if o.overlaps(span{first.from, last.to}) {
			lives += o.tries
		}
	}
	if o := h.erasure(e); o.verb == deleteEvent {
		gone, kept = gone || !o.unsure, false
	}
	return gone, kept, lives
}

// bankOf is the bank that a call worked for, or empty for a probe.
func (h *history) bankOf(c call) string {
	switch {
	case len(c.events) > 0:
		return h.events[c.events[0]].bank
	case c.bank == "" && len(c.shown) > 0:
		return h.events[c.shown[0]].bank
	default:
		return c.bank
	}
}

// callsByEvent lists the calls of a task for each event, in order of arrival.
func (h *history) callsByEvent(task memory.Purpose) [][]call {
	calls := make([][]call, len(h.events))
	for _, c := range h.calls {
		if c.task == task {
			for _, n := range c.events {
				calls[n] = append(calls[n], c)
			}
		}
	}
	return calls
}
