package archive

import (
	"strings"
	"time"

	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

var facts = section{
	name:      "fact",
	newRecord: func() record { return &fact{} },
	export: `SELECT id AS number, text, speaker, time, stated_at, safe_tags(bank, id, tags, terms) AS tags, sources AS chunks,
			coalesce(utc_offset, (SELECT utc_offset FROM events WHERE id = (SELECT event FROM chunks WHERE id = f.sources[1]))) AS utc_offset,
			` + workOf(policy.Consolidate, "f.id") + ` AS work, (SELECT vector FROM embeddings WHERE id = f.id)
		FROM facts f WHERE bank = $1 ORDER BY id`,
	insert: []string{`INSERT INTO facts (id, bank, text, speaker, time, stated_at, utc_offset, tags, terms, sources, in_document)
		SELECT s.id, $1, text, speaker, time, stated_at, utc_offset, tags, terms, linked, EXISTS (
			SELECT FROM events WHERE id = ANY(ARRAY(SELECT event FROM chunks WHERE id = ANY(linked))) AND document <> '')
		FROM ` + staged("fact", "facts") + `, ` + newLinks},
}

// A statement is what facts and observations share.
type statement struct {
	tagged
	Number   int64     `json:"number"`
	Text     string    `json:"text"`
	Time     time.Time `json:"time"`
	StatedAt time.Time `json:"stated_at"`
	zoned
	Tags []string `json:"tags,omitempty"`
}

func (m *statement) tidy(string) { m.moveInto(&m.Time, &m.StatedAt) }

func (m *statement) row(s *stager, vector []float32) columns {
	s.require(strings.TrimSpace(m.Text) != "", "it has no text")
	row := columns{
		"text": m.Text, "time": s.time("time", m.Time), "stated_at": s.time("stated_at", m.StatedAt), "utc_offset": offsetOf(m.StatedAt),
		"tags": tagsOf(m.Tags), "terms": terms.Vector(s.bank, m.Text),
	}
	if len(vector) > 0 && len(vector) == s.dimensions {
		row["vector"] = vector
	}
	return row
}

type fact struct {
	statement
	Speaker string    `json:"speaker,omitempty"`
	Chunks  []int64   `json:"chunks"`
	Work    *work     `json:"work,omitempty"`
	Vector  []float32 `json:"vector,omitempty"`
}

func (f *fact) stage(s *stager) {
	s.require(len(f.Chunks) > 0, "it cites no chunks")
	row := f.row(s, f.Vector)
	row["speaker"] = f.Speaker
	s.addNumbered("fact", f.Number, 0, f.Chunks, row)
	s.addWork(policy.Consolidate, f.Number, f.Work)
	s.counts.Facts++
}

var observations = section{
	name:      "observation",
	newRecord: func() record { return &observation{} },
	export: `SELECT id AS number, text, time, stated_at, utc_offset, safe_tags(bank, id, tags, terms) AS tags, superseded_by, updated_at, stale,
			fact_key::text, withheld_at, withheld_cause,
			ARRAY(SELECT fact FROM evidence WHERE observation = o.id ORDER BY fact) AS facts, (SELECT vector FROM embeddings WHERE id = o.id)
		FROM observations o WHERE bank = $1 AND (superseded_by IS NULL OR superseded_by IS NOT NULL) ORDER BY id`,
	insert: []string{
		`INSERT INTO observations (id, bank, text, time, stated_at, utc_offset, tags, terms, updated_at, stale,
				fact_key, withheld_at, withheld_cause, withheld_error, superseded_by)
			SELECT s.id, $1, text, time, stated_at, utc_offset, tags, terms, updated_at, stale,
				fact_key, withheld_at, withheld_cause, withheld_error, ` + newID("s.parent") + `
			FROM ` + staged("observation", "observations"),
		`INSERT INTO evidence (observation, fact) SELECT DISTINCT s.id, unnest(linked)
			FROM ` + staged("observation", "evidence") + `, ` + newLinks + ` WHERE $1 <> ''`, // each statement takes the bank
		`INSERT INTO embeddings (id, bank, fact, vector) SELECT s.id, $1, true, vector FROM ` + staged("fact", "embeddings") + ` WHERE vector IS NOT NULL
			UNION ALL SELECT s.id, $1, false, vector FROM ` + staged("observation", "embeddings") + ` WHERE vector IS NOT NULL`,
	},
}

type observation struct {
	statement
	SupersededBy  int64     `json:"superseded_by,omitempty"`
	UpdatedAt     time.Time `json:"updated_at"`
	Stale         bool      `json:"stale,omitempty"`
	FactKey       int64     `json:"fact_key,omitempty,string"`
	WithheldAt    time.Time `json:"withheld_at,omitzero"`
	WithheldCause string    `json:"withheld_cause,omitempty"`
	Facts         []int64   `json:"facts,omitempty"`
	Vector        []float32 `json:"vector,omitempty"`
}

func (o *observation) stage(s *stager) {
	row := o.row(s, o.Vector)
	row["updated_at"], row["stale"] = s.time("updated_at", o.UpdatedAt), o.Stale
	row["fact_key"] = o.FactKey
	if !o.WithheldAt.IsZero() {
		row["withheld_at"], row["withheld_cause"], row["withheld_error"] = s.time("withheld_at", o.WithheldAt), o.WithheldCause, ""
	}
	if o.SupersededBy == 0 {
		s.require(len(o.Facts) > 0, "it is current, and rests on no facts")
		s.counts.Observations++
	} else {
		s.require(o.SupersededBy != o.Number, "it supersedes itself")
		row["terms"], row["vector"] = "", nil
	}
	s.addNumbered("observation", o.Number, o.SupersededBy, o.Facts, row)
}

var mentalModels = section{
	name:      "mental_model",
	newRecord: func() record { return &mentalModel{} },
	export: `SELECT id AS number, name, question, answer, evidence AS observations, refreshed_at, from_template, ` + workOf(policy.Refresh, "m.id") + ` AS work
		FROM mental_models m WHERE bank = $1 ORDER BY name`,
	insert: []string{
		`WITH old AS (DELETE FROM mental_models WHERE bank = $1 AND name IN (SELECT doc->>'name' FROM import_rows WHERE type = 'mental_model') RETURNING id)
			DELETE FROM tasks WHERE id IN (SELECT id FROM old)`,
		`INSERT INTO mental_models (id, bank, name, question, answer, refreshed_at, from_template, evidence)
			SELECT s.id, $1, name, question, answer, refreshed_at, from_template, linked FROM ` + staged("mental_model", "mental_models") + `, ` + newLinks,
	},
}

type mentalModel struct {
	tagged
	Number       int64     `json:"number"`
	Name         string    `json:"name"`
	Question     string    `json:"question"`
	Answer       *string   `json:"answer,omitempty"`
	Observations []int64   `json:"observations,omitempty"`
	RefreshedAt  time.Time `json:"refreshed_at,omitzero"`
	FromTemplate bool      `json:"from_template,omitempty"`
	Work         *work     `json:"work,omitempty"`
}

func (m *mentalModel) stage(s *stager) {
	s.requireName("name", m.Name)
	s.require(strings.TrimSpace(m.Question) != "", "it has no question")
	s.addNumbered("mental_model", m.Number, 0, m.Observations, columns{
		"key": m.Name, "name": m.Name, "question": m.Question, "answer": m.Answer,
		"refreshed_at": s.optionalTime("refreshed_at", m.RefreshedAt), "from_template": m.FromTemplate,
	})
	s.addWork(policy.Refresh, m.Number, m.Work)
	s.counts.MentalModels++
}
