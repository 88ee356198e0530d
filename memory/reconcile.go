package memory

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// A belief is one statement, with the observations and new facts that make it.
type belief struct {
	text         string
	rewritten    bool // by an Update or a Merge
	observations []int64
	facts        []int64
	// When its observations, and its new facts, were last stated.
	observedAt, restatedAt time.Time

	mergedInto *belief
	outdatedBy *belief
}

func (b *belief) statedAt() time.Time { return laterOf(b.observedAt, b.restatedAt) }

// merged follows merges to the belief that now stands for b.
func (b *belief) merged() *belief {
	for b.mergedInto != nil {
		b = b.mergedInto
	}
	return b
}

// current follows contradictions to the belief that outdates b, or is b.
func (b *belief) current() *belief {
	for b.outdatedBy != nil {
		b = b.outdatedBy
	}
	return b
}

func (b *belief) absorb(other *belief) {
	if other == b {
		return
	}
	b.observations = append(b.observations, other.observations...)
	b.facts = appendNew(b.facts, other.facts...)
	b.observedAt = laterOf(b.observedAt, other.observedAt)
	b.restatedAt = laterOf(b.restatedAt, other.restatedAt)
	other.mergedInto = b
}

// A reconciler takes from a model only what a model is needed for: which
// statements belong together, how to word them, and which contradict each
// other. It derives the changes from that, so they can't conflict.
type reconciler struct {
	prompt  Prompt
	beliefs []*belief
	facts   map[int64]*Fact
	keys    map[int64]string // each fact's statementKey

	byObservation map[int64]*belief
	byFact        map[int64]*belief  // the first that holds it
	byText        map[string]*belief // by the key of its own text
	byFactText    map[string]*belief // by the key of a fact that it holds
	byFactKey     map[int64]*belief  // by the FactKey of its observation
}

func newReconciler(p Prompt) *reconciler {
	r := &reconciler{
		prompt:        p,
		facts:         make(map[int64]*Fact, len(p.Facts)),
		keys:          make(map[int64]string, len(p.Facts)),
		byObservation: make(map[int64]*belief, len(p.Observations)),
		byFact:        make(map[int64]*belief, len(p.Facts)),
		byText:        make(map[string]*belief, len(p.Facts)+len(p.Observations)),
		byFactKey:     make(map[int64]*belief, len(p.Observations)),
		byFactText:    make(map[string]*belief, len(p.Facts)),
	}
	for i, f := range p.Facts {
		r.facts[f.ID], r.keys[f.ID] = &p.Facts[i], statementKey(f.Text)
	}
	for _, o := range p.Observations {
		if r.byObservation[o.ID] == nil {
			b := &belief{text: o.Text, observations: []int64{o.ID}, observedAt: o.StatedAt}
			r.byObservation[o.ID], r.byFactKey[o.FactKey] = b, b
			r.beliefs = append(r.beliefs, b)
		}
	}
	return r
}

// validate checks c's action and ids, and cleans its text.
func (r *reconciler) validate(c *Change) (err error) {
	switch {
	case !slices.Contains([]Action{Create, Update, Merge, Supersede, Archive}, c.Action):
		return errors.New("its action is unknown")
	case slices.ContainsFunc(c.Facts, func(id int64) bool { return r.facts[id] == nil }),
		c.OutdatedBy != 0 && r.facts[c.OutdatedBy] == nil:
		return errors.New("it names a fact that was not in the prompt")
	case slices.ContainsFunc(c.Observations, func(id int64) bool { return r.byObservation[id] == nil }):
		return errors.New("it names an observation that was not in the prompt")
	}
	c.Text, err = answerText("its text", c.Text, maxStatementBytes)
	return err
}

func (r *reconciler) reconcile(changes []Change) []Change {
	// Edits come first, as statements are compared with the texts that result.
	var additions []Change
	for _, c := range changes {
		if !r.edit(c) && len(c.Facts) > 0 {
			additions = append(additions, c)
		}
	}
	for _, b := range r.beliefs {
		if b.mergedInto != nil {
			continue
		}
		if key := statementKey(b.text); r.byText[key] != nil {
			r.byText[key].absorb(b)
		} else {
			r.byText[key] = b
		}
	}
	added := make([]*belief, len(additions))
	for i, c := range additions {
		added[i] = r.add(c.Text, c.Facts)
	}
	for _, f := range r.prompt.Facts {
		if r.byFact[f.ID] == nil {
			r.add("", []int64{f.ID})
		}
	}
	for i, c := range additions {
		r.contradictions(c, added[i])
	}
	r.beliefs = slices.DeleteFunc(r.beliefs, func(b *belief) bool { return b.mergedInto != nil })
	return r.changes()
}

// edit applies c if it is an Update or a Merge that can be applied.
func (r *reconciler) edit(c Change) bool {
	if c.Action != Update && c.Action != Merge || len(c.Observations) == 0 {
		return false
	}
	targets := c.Observations
	if c.Action == Update {
		targets = targets[:1]
	}
	if len(c.Facts) == 0 && !slices.ContainsFunc(targets, func(id int64) bool { return id != targets[0] }) {
		return false // a new wording needs evidence
	}
	for i, id := range targets {
		// A second wording would erase the first, so it stands by itself.
		b := r.byObservation[id].merged()
		if b.rewritten && (i > 0 || c.Text != "") && statementKey(b.text) != statementKey(c.Text) {
			return false
		}
	}
	b := r.byObservation[targets[0]].merged()
	for _, id := range targets[1:] {
		b.absorb(r.byObservation[id].merged())
	}
	if c.Text != "" && statementKey(c.Text) != statementKey(b.text) {
		b.text, b.rewritten = c.Text, true
	}
	r.support(b, c.Facts)
	return true
}

// add puts facts into the belief that says the same, or else into a new one.
func (r *reconciler) add(text string, facts []int64) *belief {
	differs := func(id int64) bool { return r.keys[id] != r.keys[facts[0]] }
	var key string
	if text == "" {
		// The latest fact speaks for itself. Those it can't speak for are left uncited.
		latest := slices.MaxFunc(facts, func(a, b int64) int { return r.facts[a].StatedAt.Compare(r.facts[b].StatedAt) })
		text, key = r.facts[latest].Text, r.keys[latest]
		facts = slices.DeleteFunc(slices.Clone(facts), func(id int64) bool { return r.keys[id] != key })
	} else {
		key = statementKey(text)
	}
	b := r.byText[key]
	// However it is worded, a repeat belongs with what it repeats. A fact that
	// is cited a second time is being split, which is not a repeat.
	if b == nil && r.byFact[facts[0]] == nil && !slices.ContainsFunc(facts, differs) {
		b = cmp.Or(r.byText[r.keys[facts[0]]], r.byFactText[r.keys[facts[0]]], r.byFactKey[r.facts[facts[0]].Key()])
	}
	if b == nil {
		b = &belief{text: text}
		r.byText[key] = b
		r.beliefs = append(r.beliefs, b)
	}
	b = b.merged()
	r.support(b, facts)
	return b
}

func (r *reconciler) support(b *belief, facts []int64) {
	b.facts = appendNew(b.facts, facts...)
	for _, id := range facts {
		b.restatedAt = laterOf(b.restatedAt, r.facts[id].StatedAt)
		if r.byFact[id] == nil {
			r.byFact[id] = b
		}
		if r.byFactText[r.keys[id]] == nil {
			r.byFactText[r.keys[id]] = b
		}
	}
}

// contradictions records what c, which became b, is said to contradict.
func (r *reconciler) contradictions(c Change, b *belief) {
	for _, id := range c.Observations {
		switch other := r.byObservation[id].merged(); c.Action {
		case Supersede:
			outdate(other, b)
		case Archive:
			outdate(b, other)
		case Create, Update, Merge:
		}
	}
	if c.Action == Archive && c.OutdatedBy != 0 {
		outdate(b, r.byFact[c.OutdatedBy].merged())
	}
}

// outdate makes history of the earlier of two beliefs. The order of the
// arguments, which is the model's opinion, only breaks a tie.
func outdate(old, by *belief) {
	if old.statedAt().After(by.statedAt()) {
		old, by = by, old
	}
	for b := by; b != nil; b = b.outdatedBy {
		if b == old {
			return
		}
	}
	if old.outdatedBy == nil || by.statedAt().After(old.outdatedBy.statedAt()) {
		old.outdatedBy = by
	}
}

// changes lists what must be stored, with the Archives last.
func (r *reconciler) changes() []Change {
	// Only a new observation can supersede, and that takes a new fact.
	for _, b := range r.beliefs {
		if by := b.current(); len(b.observations) > 0 && (len(by.facts) == 0 || by.restatedAt.Before(by.observedAt)) {
			b.outdatedBy = nil
		}
	}
	superseded := map[*belief][]int64{}
	for _, b := range r.beliefs {
		if by := b.current(); by != b {
			superseded[by] = append(superseded[by], b.observations...)
		}
	}
	var changes []Change
	current := make(map[int64]bool, len(r.facts))
	for _, b := range r.beliefs {
		c := Change{Text: b.text, Facts: b.facts, Observations: b.observations}
		switch {
		case b.outdatedBy != nil:
			continue
		case len(superseded[b]) > 0:
			c.Action, c.Observations = Supersede, slices.Concat(superseded[b], b.observations)
		case len(b.observations) > 1:
			c.Action = Merge
		case len(b.facts) == 0:
			continue
		case len(b.observations) == 1:
			c.Action = Update
		default:
			c.Action = Create
		}
		changes = append(changes, c)
		for _, id := range b.facts {
			current[id] = true
		}
	}
	for _, b := range r.beliefs {
		if b.outdatedBy == nil {
			continue
		}
		c := Change{Action: Archive, Text: b.text, Facts: slices.DeleteFunc(b.facts, func(id int64) bool { return current[id] })}
		if by := b.current(); len(by.observations) > 0 && len(superseded[by]) == 0 {
			c.Observations = []int64{by.observations[0]}
		} else {
			c.OutdatedBy = by.facts[0]
		}
		if len(c.Facts) > 0 {
			changes = append(changes, c)
		}
	}
	return changes
}

// Times returns the Time and StatedAt of the observation that a checked change
// leaves. StatedAt is the latest among what supports it. Time is the latest among
// those that have a date of their own, so that talking about a trip again does not
// move the trip. If none has, it is StatedAt.
func (p Prompt) Times(c Change) (at, statedAt time.Time) {
	include := func(happened, said time.Time) {
		if !happened.Equal(said) {
			at = laterOf(at, happened)
		}
		statedAt = laterOf(statedAt, said)
	}
	for _, f := range p.Facts {
		if slices.Contains(c.Facts, f.ID) {
			include(f.Time, f.StatedAt)
		}
	}
	for _, o := range p.Observations {
		if (c.Action == Update || c.Action == Merge) && slices.Contains(c.Observations, o.ID) {
			include(o.Time, o.StatedAt)
		}
	}
	if at.IsZero() {
		at = statedAt
	}
	return at, statedAt
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func appendNew(ids []int64, more ...int64) []int64 {
	for _, id := range more {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
