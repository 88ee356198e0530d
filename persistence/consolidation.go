package persistence

import (
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// A consolidation is what a commit saves of its consolidate rounds.
type consolidation struct {
	observations []observationRow
	evidence     []link  // observation, fact
	retired      []link  // observation, its successor
	merged       []link  // observation, the one that takes over its facts
	unembedded   []int64 // reworded while there is no embedder
	changedBanks []string
	refreshing   []string // those of them with mental models
}

type link struct{ From, To int64 }

type observationRow struct {
	// ID is 0 for an old wording kept as history, which nothing refers to.
	ID, SupersededBy  int64
	Bank, Text, Terms string
	Time, StatedAt    time.Time
	Tags              []byte
}

// A belief is an observation being built up from what supports it.
type belief struct {
	time, statedAt time.Time
	tags           []string
}

func (b *belief) absorb(at, statedAt time.Time, tags []string) {
	if at.After(b.time) {
		b.time = at
	}
	if statedAt.After(b.statedAt) {
		b.statedAt = statedAt
	}
	b.tags = append(b.tags, tags...)
}

func (s *saving) addChanges(bank string, call *Call) {
	facts, shown := map[int64]*Task{}, map[int64]memory.Observation{}
	for _, task := range call.Tasks {
		facts[task.ID] = task
	}
	for _, o := range call.Prompt.Observations {
		shown[o.ID] = o
	}
	// The ids come first, since an archived observation points at another change's.
	changes := call.Answer.Changes
	ids, home := make([]int64, len(changes)), map[int64]int64{}
	for i, change := range changes {
		if ids[i] = s.nextID(); change.Action == memory.Update || change.Action == memory.Merge {
			ids[i] = change.Observations[0]
		}
		for _, fact := range change.Facts {
			if change.Action != memory.Archive {
				home[fact] = ids[i]
			}
		}
	}

	counts := map[memory.Action]int{}
	for i, change := range changes {
		counts[change.Action]++
		row := observationRow{ID: ids[i], Bank: bank, Text: change.Text}
		var b belief
		for _, id := range change.Facts {
			b.absorb(facts[id].Fact.Time, facts[id].Fact.StatedAt, facts[id].tags)
			s.evidence = append(s.evidence, link{row.ID, id})
		}
		reworded := true
		switch change.Action {
		case memory.Create:
		case memory.Update, memory.Merge:
			for _, id := range change.Observations {
				b.absorb(shown[id].Time, shown[id].StatedAt, s.tags[id])
			}
			for _, id := range change.Observations[1:] {
				s.retired, s.merged = append(s.retired, link{id, row.ID}), append(s.merged, link{id, row.ID})
			}
			old := shown[row.ID]
			if reworded = old.Text != row.Text; reworded {
				s.observations = append(s.observations, observationRow{
					SupersededBy: row.ID, Bank: bank, Text: old.Text, Time: old.Time, StatedAt: old.StatedAt, Tags: tagsJSON(s.tags[row.ID]),
				})
			}
		case memory.Supersede:
			for _, id := range change.Observations {
				s.retired = append(s.retired, link{id, row.ID})
			}
		case memory.Archive:
			if row.SupersededBy = home[change.OutdatedBy]; len(change.Observations) > 0 {
				row.SupersededBy = change.Observations[0]
			}
		}
		row.Time, row.StatedAt, row.Tags = b.time, b.statedAt, tagsJSON(b.tags)
		if row.SupersededBy == 0 {
			row.Terms = terms.Vector(bank, row.Text)
			if reworded && s.rules.Embeddings {
				s.owedAgain.add(s.tx, policy.Embed, bank, row.ID)
			} else if _, existed := shown[row.ID]; reworded && existed {
				s.unembedded = append(s.unembedded, row.ID)
			}
		}
		s.observations = append(s.observations, row)
	}

	s.changedBanks = append(s.changedBanks, bank)
	s.ledger.consolidated += len(call.Tasks)
	s.emit(bank, "consolidation.completed", map[string]any{
		"facts": len(call.Tasks), "observation_ids": append([]int64{}, slices.Compact(slices.Sorted(slices.Values(ids)))...),
		"created": counts[memory.Create], "updated": counts[memory.Update], "merged": counts[memory.Merge],
		"superseded": counts[memory.Supersede] + counts[memory.Archive],
	})
}

func (s *saving) writeChanges() {
	if len(s.changedBanks) == 0 {
		return
	}
	execRows(s.tx, s.observations, `INSERT INTO observations (id, superseded_by, bank, text, terms, time, stated_at, tags)
		SELECT coalesce(nullif(id, 0), nextval('ids')), nullif(superseded_by, 0), bank, text, terms::tsvector, time, stated_at, tags
		FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::timestamptz[], $7::timestamptz[], $8::jsonb[])
			u (id, superseded_by, bank, text, terms, time, stated_at, tags)
		ON CONFLICT (id) DO UPDATE SET text = excluded.text, terms = excluded.terms, time = excluded.time,
			stated_at = excluded.stated_at, tags = excluded.tags, updated_at = now()`)
	if len(s.unembedded) > 0 {
		s.exec(`DELETE FROM embeddings WHERE id = ANY($1)`, s.unembedded)
	}
	execRows(s.tx, s.retired, `WITH unused AS (DELETE FROM embeddings WHERE id = ANY($1)),
			unowed AS (DELETE FROM tasks WHERE id = ANY($1))
		UPDATE observations SET superseded_by = ($2::bigint[])[array_position($1::bigint[], id)], terms = '', updated_at = now()
		WHERE id = ANY($1)`)
	execRows(s.tx, s.merged, `WITH moved AS (DELETE FROM evidence WHERE observation = ANY($1) RETURNING *)
		INSERT INTO evidence SELECT ($2::bigint[])[array_position($1::bigint[], observation)], fact FROM moved ON CONFLICT DO NOTHING`)
	execRows(s.tx, s.evidence, `INSERT INTO evidence SELECT * FROM unnest($1::bigint[], $2::bigint[]) ON CONFLICT DO NOTHING`)
	s.oweRefreshes(&s.refreshing, s.changedBanks)
}
