package builtin

import (
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
)

// A claim is a value for a slot, made by a fact or by an observation.
type claim struct {
	value             string
	statedAt          time.Time
	fact, observation int64
}

// consolidate reports the facts that contradict something. The others need no
// change of their own: [memory.Prompt.Check] keeps them, and folds equal ones.
func consolidate(facts []memory.Fact, observations []memory.Observation) []memory.Change {
	claims := map[slot][]claim{}
	var slots []slot
	for _, f := range facts {
		if s, value, _ := readSlot(f.Text); value != "" {
			if claims[s] == nil {
				slots = append(slots, s)
			}
			claims[s] = append(claims[s], claim{value: value, statedAt: f.StatedAt, fact: f.ID})
		}
	}
	if len(slots) == 0 {
		return nil
	}
	for _, o := range observations {
		if s, value, _ := readSlot(o.Text); claims[s] != nil {
			// In front, so that it loses a tie with a new fact.
			claims[s] = slices.Insert(claims[s], 0, claim{value: value, statedAt: o.StatedAt, observation: o.ID})
		}
	}
	var changes []memory.Change
	for _, s := range slots {
		changes = append(changes, settle(claims[s])...)
	}
	return changes
}

// settle returns the changes that retire every claim that disagrees with the latest.
func settle(claims []claim) []memory.Change {
	slices.SortStableFunc(claims, func(a, b claim) int { return a.statedAt.Compare(b.statedAt) })
	latest := claims[len(claims)-1]
	var changes []memory.Change
	var outdated []int64
	for _, c := range claims {
		switch {
		case strings.EqualFold(c.value, latest.value):
		case c.fact == 0:
			outdated = append(outdated, c.observation)
		case latest.fact == 0:
			changes = append(changes, memory.Change{Action: memory.Archive, Facts: []int64{c.fact}, Observations: []int64{latest.observation}})
		default:
			changes = append(changes, memory.Change{Action: memory.Archive, Facts: []int64{c.fact}, OutdatedBy: latest.fact})
		}
	}
	if latest.fact != 0 && len(outdated) > 0 {
		changes = append(changes, memory.Change{Action: memory.Supersede, Facts: []int64{latest.fact}, Observations: outdated})
	}
	return changes
}
