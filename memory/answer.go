package memory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The limits on an answer. They are far above what a working model writes, and
// stop a runaway one from filling the database and every later prompt.
const (
	maxItemsPerInput  = 1000
	maxStatementBytes = 16 << 10
	maxSpeakerBytes   = 1 << 10
	maxRefreshBytes   = 64 << 10
)

// Check validates a model's answer to p and returns it in a form that can be
// stored as it is. One invented id or oversize text fails the whole answer.
// The error quotes no text, and the result holds the Usage even beside it.
//
// After an extraction, every fact has a text, a Time, a StatedAt and at least
// one source, which is among the Chunks. A fact with no date of its own has a Time
// that is identical to its StatedAt.
//
// After a refresh with Cite, the Sources are among the Observations, and in their order.
//
// After a consolidation:
//   - every fact of p is in at least one change, and every change has a text;
//   - an observation is the target of at most one Update, Merge or Supersede;
//   - every change but a Merge has at least one fact;
//   - equal statements are one observation;
//   - of two that contradict each other, the one stated later is current;
//   - an Archive names either one observation that stays current, or a fact
//     that is in no Archive.
func (p Prompt) Check(a Answer) (Answer, error) {
	checked := Answer{Usage: a.Usage.Clamp()}
	if n, limit := len(a.Facts)+len(a.Changes), maxItemsPerInput*max(len(p.Chunks)+len(p.Facts), 1); n > limit {
		return checked, fmt.Errorf("the answer has %d items, and the limit is %d", n, limit)
	}
	var err error
	switch p.Task {
	case Extract:
		checked.Facts, err = p.checkFacts(a.Facts)
	case Consolidate:
		checked.Changes, err = p.checkChanges(a.Changes)
	case Refresh:
		checked.Text, err = answerText("the answer", a.Text, maxRefreshBytes)
		if err == nil && !saysSomething(checked.Text) {
			err = errors.New("the answer is blank")
		}
		if err == nil && p.Cite {
			checked.Sources, err = p.checkSources(a.Sources)
		}
	case Probe:
		// Nothing of it is stored.
	default:
		err = errors.New("the prompt has no known purpose")
	}
	return checked, err
}

func (p Prompt) checkSources(cited []int64) (sources []int64, _ error) {
	for _, o := range p.Observations {
		if cited == nil || slices.Contains(cited, o.ID) {
			sources = append(sources, o.ID)
		}
	}
	if slices.ContainsFunc(cited, func(id int64) bool { return !slices.Contains(sources, id) }) {
		return nil, errors.New("the answer cites a memory that was not in the prompt")
	}
	return sources, nil
}

func (p Prompt) checkFacts(facts []Fact) ([]Fact, error) {
	chunks := make(map[int64]*Chunk, len(p.Chunks))
	for i := range p.Chunks {
		chunks[p.Chunks[i].ID] = &p.Chunks[i]
	}
	var checked []Fact
	seen := make(map[string][]int, len(facts))
	for i, f := range facts {
		f, err := checkFact(f, chunks)
		if err != nil {
			return nil, fmt.Errorf("fact %d: %w", i+1, err)
		}
		repeated := slices.ContainsFunc(seen[f.Text], func(j int) bool { return slices.Equal(checked[j].Sources, f.Sources) })
		if !saysSomething(f.Text) || repeated {
			continue
		}
		seen[f.Text] = append(seen[f.Text], len(checked))
		checked = append(checked, f)
	}
	// Only an empty list says that there is nothing to remember.
	if len(facts) > 0 && len(checked) == 0 {
		return nil, errors.New("every fact is blank")
	}
	return checked, nil
}

func checkFact(f Fact, chunks map[int64]*Chunk) (Fact, error) {
	text, err := answerText("its text", f.Text, maxStatementBytes)
	if err != nil {
		return Fact{}, err
	}
	speaker, err := answerText("its speaker", f.Speaker, maxSpeakerBytes)
	if err != nil {
		return Fact{}, err
	}
	sources := slices.Compact(slices.Sorted(slices.Values(f.Sources)))
	var latest *Chunk
	for _, id := range sources {
		c, ok := chunks[id]
		if !ok {
			return Fact{}, errors.New("it cites an event that was not in the prompt")
		}
		if latest == nil || !c.Time.Before(latest.Time) {
			latest = c
		}
	}
	if latest == nil {
		return Fact{}, errors.New("it cites no event")
	}
	if speaker == "" {
		speaker = latest.Name
	}
	if speaker == "" {
		speaker = latest.Role
	}
	if !storableTime(f.Time) || f.Time.Equal(latest.Time) {
		f.Time = latest.Time
	}
	return Fact{Text: text, Speaker: speaker, Time: f.Time, StatedAt: latest.Time, Sources: sources}, nil
}

// storableTime reports whether t is set, and has an RFC 3339 form in every zone.
func storableTime(t time.Time) bool { return t.Year() > 1 && t.Year() < 9999 }

func answerText(what, s string, limit int) (string, error) {
	s = strings.TrimSpace(Clean(s))
	if len(s) > limit {
		return "", fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(s), limit)
	}
	return s, nil
}

func (p Prompt) checkChanges(changes []Change) ([]Change, error) {
	r := newReconciler(p)
	changes = slices.Clone(changes)
	for i := range changes {
		if err := r.validate(&changes[i]); err != nil {
			return nil, fmt.Errorf("change %d: %w", i+1, err)
		}
	}
	// A placeholder for a text must not replace a real one, or hide its facts.
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Text != "" && !saysSomething(c.Text) })
	return r.reconcile(changes), nil
}

// saysSomething is false for the "..." that a weak model writes for a text.
func saysSomething(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPunct(r) && !unicode.IsSpace(r) })
}
