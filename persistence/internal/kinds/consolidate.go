package kinds

import (
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// consolidate folds facts into observations.
var consolidate = Kind{
	Subject: `SELECT text, speaker AS name, time, stated_at, safe_tags(bank, id, tags, terms) AS tags,
			coalesce(traceparent, '') AS trace,
			coalesce(utc_offset, (SELECT utc_offset FROM events WHERE id = (SELECT event FROM chunks WHERE id = f.sources[1])), 0) AS utc_offset
		FROM facts f WHERE id = t.id`,
	ShowsObservations: true,
	NewSaver:          func(c *Commit) Saver { return &consolidation{Commit: c} },
}

// Fact is the subject of a consolidation.
func (t *Task) Fact() memory.Fact {
	return memory.Fact{ID: t.ID, Text: t.Text, Speaker: t.Name, Time: inZone(t.Time, t.UTCOffset), StatedAt: inZone(t.StatedAt, t.UTCOffset)}
}

type consolidation struct {
	copies Copies
	nothing
	*Commit
	observations []observationRow
	evidence     []evidenceRow
	retired      successions // observations that become history
	merged       successions // those of them whose successor takes over their facts
	staleVectors []int64     // observations reworded while there is no embedder
	changedBanks []string
	refreshes    *Refreshes
}

type evidenceRow struct{ Observation, Fact int64 }

// successions pair observations with those that take their place.
type successions struct{ old, successors []int64 }

func (s *successions) add(old, successor int64) {
	s.old, s.successors = append(s.old, old), append(s.successors, successor)
}

type observationRow struct {
	// ID is 0 for an old wording kept as history, which nothing refers to.
	ID, SupersededBy  int64
	Bank, Text, Terms string
	Time, StatedAt    time.Time
	FactKey           int64
	UTCOffset         int
	Tags              pg.JSONB
}

// date sets the row's times, with the zone in which it was stated.
func (r *observationRow) date(at, statedAt time.Time) {
	r.Time, r.StatedAt = at, statedAt
	_, r.UTCOffset = statedAt.Zone()
}

// An answer is a consolidation's answer, with what its ids stand for.
type answer struct {
	bank   string
	prompt memory.Prompt
	facts  map[int64]*Task
	shown  map[int64]memory.Observation
	// home is the observation that each fact ends up supporting.
	home map[int64]int64
	// outdated are the facts that each observation makes history of.
	outdated map[int64][]int64
}

// successor is the observation that outdates what a change archives.
func (a answer) successor(archive memory.Change) int64 {
	if len(archive.Observations) > 0 {
		return archive.Observations[0]
	}
	return a.home[archive.OutdatedBy]
}

func (c *consolidation) Save(bank string, call *Call) {
	if slices.ContainsFunc(call.Tasks, func(task *Task) bool { return !c.Current(task) }) {
		// A fact may have been corrected during the call, so all of them start afresh.
		for _, task := range call.Tasks {
			c.Revisions[task.TaskKey] = -1
		}
		return
	}
	a := answer{bank: bank, prompt: call.Prompt, facts: map[int64]*Task{}, shown: map[int64]memory.Observation{}, home: map[int64]int64{}, outdated: map[int64][]int64{}}
	for _, task := range call.Tasks {
		a.facts[task.ID] = task
	}
	for _, o := range call.Prompt.Observations {
		a.shown[o.ID] = o
	}
	// The ids come first, since an archived observation points at another change's.
	changes := call.Answer.Changes
	ids := make([]int64, len(changes))
	for i, change := range changes {
		if ids[i] = c.NextID(); change.Action == memory.Update || change.Action == memory.Merge {
			ids[i] = change.Observations[0]
		}
		for _, fact := range change.Facts {
			if change.Action != memory.Archive {
				a.home[fact] = ids[i]
			}
		}
	}
	for _, change := range changes {
		if change.Action == memory.Archive {
			a.outdated[a.successor(change)] = append(a.outdated[a.successor(change)], change.Facts...)
		}
	}
	counts := map[memory.Action]int{}
	for i, change := range changes {
		counts[change.Action]++
		c.apply(a, ids[i], change)
	}

	c.changedBanks = append(c.changedBanks, bank)
	c.Ledger.Consolidated += len(call.Tasks)
	c.Emit(bank, "consolidation.completed", map[string]any{
		"facts": len(call.Tasks), "observation_ids": append([]int64{}, slices.Compact(slices.Sorted(slices.Values(ids)))...),
		"created": counts[memory.Create], "updated": counts[memory.Update], "merged": counts[memory.Merge],
		"superseded": counts[memory.Supersede] + counts[memory.Archive],
	})
}

// apply makes one change, whose result is the observation with the given id.
func (c *consolidation) apply(a answer, id int64, change memory.Change) {
	row := observationRow{ID: id, Bank: a.bank, Text: change.Text}
	var tags sharedTags
	for _, fact := range change.Facts {
		tags.add(a.facts[fact].Tags)
		c.evidence = append(c.evidence, evidenceRow{Observation: id, Fact: fact})
	}
	old, existed := a.shown[id]
	reworded := old.Text != row.Text
	switch change.Action {
	case memory.Create:
	case memory.Update, memory.Merge:
		for _, o := range change.Observations {
			tags.add(c.Tags[o])
		}
		for _, o := range change.Observations[1:] {
			c.retired.add(o, id)
			c.merged.add(o, id)
		}
		if reworded {
			history := observationRow{SupersededBy: id, Bank: a.bank, Text: old.Text, Tags: c.copies.TagsJSON(c.Tags[id])}
			history.date(old.Time, old.StatedAt)
			c.observations = append(c.observations, history)
		}
	case memory.Supersede:
		for _, o := range change.Observations {
			c.retired.add(o, id)
			tags.add(c.Tags[o])
		}
	case memory.Archive:
		row.SupersededBy = a.successor(change)
	}
	for _, fact := range a.outdated[id] {
		tags.add(a.facts[fact].Tags)
	}
	row.Tags = c.copies.TagsJSON(tags.tags)
	row.date(a.prompt.Times(change))
	row.FactKey = old.FactKey
	for _, id := range change.Facts {
		if fact := a.facts[id]; fact.StatedAt.Equal(row.StatedAt) {
			row.FactKey = fact.Fact().Key()
		}
	}
	if row.SupersededBy == 0 {
		row.Terms = terms.Vector(a.bank, row.Text)
		if reworded && c.Rules.Embeddings {
			c.AddedAgain.Add(c.Tx, policy.Embed, a.bank, id)
		} else if reworded && existed {
			c.staleVectors = append(c.staleVectors, id)
		}
	}
	c.observations = append(c.observations, row)
}

func (c *consolidation) Failed(bank string, call *Call, gaveUp, retries int) {
	c.Emit(bank, "consolidation.failed", map[string]any{
		"facts": len(call.Tasks), "set_aside": gaveUp, "cause": call.Failure.Class, "error": call.Failure.Detail, "retries": retries,
	})
}

func (c *consolidation) Write() {
	pg.WriteInPieces(c.Tx.Tx, c.observations, `INSERT INTO observations (id, superseded_by, bank, text, terms, time, stated_at, utc_offset, fact_key, tags)
		SELECT coalesce(nullif(id, 0), nextval('ids')), nullif(superseded_by, 0), bank, text, terms::tsvector, time, stated_at, utc_offset, fact_key, tags FROM {rows}
		ON CONFLICT (id) DO UPDATE SET text = excluded.text, terms = excluded.terms, time = excluded.time,
			stated_at = excluded.stated_at, utc_offset = excluded.utc_offset, fact_key = excluded.fact_key, tags = excluded.tags, updated_at = now()`)
	if len(c.staleVectors) > 0 {
		c.Exec(`DELETE FROM embeddings WHERE id = ANY($1)`, c.staleVectors)
	}
	if len(c.retired.old) > 0 {
		c.Exec(`WITH vectors AS (DELETE FROM embeddings WHERE id = ANY($1)), pending AS (DELETE FROM tasks WHERE id = ANY($1))
			UPDATE observations SET superseded_by = ($2::bigint[])[array_position($1::bigint[], id)], terms = '', updated_at = now()
			WHERE id = ANY($1)`, c.retired.old, c.retired.successors)
	}
	if len(c.merged.old) > 0 {
		c.Exec(`WITH moved AS (DELETE FROM evidence WHERE observation = ANY($1) RETURNING observation, fact)
			INSERT INTO evidence (observation, fact) SELECT ($2::bigint[])[array_position($1::bigint[], observation)], fact FROM moved
			ON CONFLICT DO NOTHING`, c.merged.old, c.merged.successors)
	}
	pg.Write(c.Tx.Tx, c.evidence, `INSERT INTO evidence (observation, fact) SELECT observation, fact FROM {rows} ON CONFLICT DO NOTHING`)
	for _, bank := range c.changedBanks {
		if len(c.Levels(bank).MentalModels()) > 0 {
			applyTemplates(c.Tx, bank)
		}
	}
	c.refreshes = AddRefreshes(c.Tx, c.changedBanks...)
}

func (c *consolidation) Report() { c.refreshes.Schedule() }
