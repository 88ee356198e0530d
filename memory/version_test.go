package memory

import (
	"testing"
	"time"
)

func TestEveryVersionGetsItsVerdict(t *testing.T) {
	t.Parallel()
	at := func(day int) time.Time { return time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC) }
	text := Event{ID: "a", Content: "one", DocumentID: "notes", Version: 1}
	with := func(e Event, edit func(*Event)) Event { edit(&e); return e }
	dated := func(day int) Event { return with(text, func(e *Event) { e.Time = at(day) }) }
	item, turn := with(text, func(e *Event) { e.Listed = true }), with(text, func(e *Event) { e.Turn = true })
	named := func(e Event) Event { return with(e, func(e *Event) { e.VersionID = "v1" }) }
	taken := func(by TakenID) History { return History{Taken: map[string]TakenID{"a": by}} }

	for name, c := range map[string]struct {
		events  []Event // published on the 10th
		history History
		want    Verdict
	}{
		"the first version":                     {[]Event{text}, History{}, Replaces},
		"published before a forget":             {[]Event{text}, History{Forgotten: at(10)}, Dropped},
		"published after a forget":              {[]Event{text}, History{Forgotten: at(9)}, Replaces},
		"published before the current one":      {[]Event{text}, History{Replaced: at(11)}, Stale},
		"published with the current one":        {[]Event{text}, History{Replaced: at(10)}, Replaces},
		"dated later, though published earlier": {[]Event{dated(5)}, History{Replaced: at(11), Stated: at(4)}, Replaces},
		"dated earlier, though published later": {[]Event{dated(3)}, History{Replaced: at(9), Stated: at(4)}, Stale},
		"dated the same, and published earlier": {[]Event{dated(4)}, History{Replaced: at(11), Stated: at(4)}, Stale},
		"dated, after an undated one":           {[]Event{dated(3)}, History{Replaced: at(9)}, Replaces},
		"parts with dates of their own": {
			[]Event{dated(2), with(dated(3), func(e *Event) { e.ID = "b" })}, History{Replaced: at(9), Stated: at(4)}, Replaces,
		},
		"a text whose id is known":            {[]Event{text}, taken(TakenID{DocumentID: "notes", SameContent: true}), Stale},
		"a list equal to the current one":     {[]Event{item}, History{SameAsCurrent: true}, Stale},
		"the same list under a new id":        {[]Event{named(item)}, History{SameAsCurrent: true}, Replaces},
		"an older list under its old id":      {[]Event{named(item)}, History{SameUnderID: true}, Stale},
		"a conversation sent again":           {[]Event{turn}, History{SameAsCurrent: true}, Replaces},
		"a conversation sent again by its id": {[]Event{named(turn)}, History{SameUnderID: true}, Stale},
		"an item that is edited":              {[]Event{item}, taken(TakenID{DocumentID: "notes"}), Replaces},
		"an id of another document":           {[]Event{item}, taken(TakenID{DocumentID: "diary"}), Conflicts},
		"an item shared with another":         {[]Event{item}, taken(TakenID{DocumentID: "diary", SameContent: true}), Replaces},
		"an id that another has given up":     {[]Event{turn}, taken(TakenID{DocumentID: "diary", Free: true}), Replaces},
		"one id for two contents":             {[]Event{item, with(item, func(e *Event) { e.Content = "two" })}, History{}, Conflicts},
		"one item twice":                      {[]Event{item, item}, History{}, Replaces},
	} {
		got, id := Version{Events: c.events, Published: at(10)}.Judge(c.history)
		if got != c.want || (id == "a") != (got == Conflicts) {
			t.Errorf("%s: got %s for the id %q, want %s", name, got, id, c.want)
		}
	}
}
