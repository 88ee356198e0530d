package browse

import (
	"context"

	"github.com/retaind/retaind/internal/view"
)

// factEvents is the events behind the row of facts named f, as memory.Source.
const factEvents = `(
	SELECT coalesce(json_agg(json_build_object('event_id', e.key, 'document_id', e.document, 'time', e.time)
		ORDER BY e.time DESC, e.id DESC), '[]')
	FROM events e WHERE e.id IN (SELECT event FROM chunks WHERE id = ANY (f.sources)))`

// ListFacts lists a Bank's facts, last extracted first. It filters by State, IDs,
// the Event that they came from, and the Observation that cites them.
func (r Reader) ListFacts(ctx context.Context, f view.Filter) (view.List[view.Fact], error) {
	return readPage[view.Fact](ctx, r, "facts", `
		SELECT f.id, f.text, f.speaker, f.time, f.stated_at, f.tags, t.cause, `+operatorText("t.error")+` AS error, `+factEvents+` AS sources,
			CASE WHEN t.id IS NULL THEN 'consolidated' WHEN t.gave_up_at IS NULL THEN 'unconsolidated' ELSE 'set_aside' END AS state,
			ARRAY(SELECT observation FROM evidence WHERE fact = f.id ORDER BY 1 DESC) AS observations, `+cursorColumn("f.id")+`
		FROM facts f LEFT JOIN tasks t ON t.id = f.id AND t.kind = 'consolidate' AND t.bank = f.bank
		WHERE f.bank = @bank`+
		andIf(f.After != nil, "f.id < @after")+
		andIf(f.State == "consolidated", "t.id IS NULL")+
		andIf(f.State == "unconsolidated", "t.id IS NOT NULL AND t.gave_up_at IS NULL")+
		andIf(f.State == "set_aside", "t.gave_up_at IS NOT NULL")+
		andIf(f.IDs != nil, "f.id = ANY (@ids::bigint[])")+
		andIf(f.Event != "", "f.sources && ARRAY(SELECT c.id FROM events e JOIN chunks c ON c.event = e.id WHERE e.bank = @bank AND e.key = @event)")+
		andIf(f.Observation != 0, "f.id IN (SELECT fact FROM evidence WHERE observation = @observation)")+`
		ORDER BY f.id DESC LIMIT @limit`, f)
}

// GetFact returns one fact, or [persistence.ErrNotFound].
func (r Reader) GetFact(ctx context.Context, bank string, id int64) (view.Fact, error) {
	return only(r.ListFacts(ctx, view.Filter{Bank: bank, IDs: []int64{id}}))
}

// GetObservation returns one observation, current or not, or [persistence.ErrNotFound].
func (r Reader) GetObservation(ctx context.Context, bank string, id int64) (view.Observation, error) {
	return only(r.ListObservations(ctx, view.Filter{Bank: bank, State: "all", IDs: []int64{id}}))
}

// ListObservations lists a Bank's observations, last made first, each with up to
// 10 sources and 20 predecessors. State is "current" if empty, "superseded" or "all".
// It also filters by IDs.
func (r Reader) ListObservations(ctx context.Context, f view.Filter) (view.List[view.Observation], error) {
	state := "superseded_by IS NULL"
	switch f.State {
	case "superseded":
		state = "superseded_by IS NOT NULL"
	case "all":
		// With the state written into the SQL, Postgres can use the two partial indexes.
		state = "(superseded_by IS NULL OR superseded_by IS NOT NULL)"
	}
	return readPage[view.Observation](ctx, r, "observations", `
		SELECT o.id, o.text, o.time, o.stated_at, o.updated_at, o.tags, o.superseded_by,
			CASE WHEN o.superseded_by IS NULL THEN 'current' ELSE 'superseded' END AS state,
			(SELECT count(*) FROM evidence WHERE observation = o.id) AS source_count,
			ARRAY(
				SELECT json_build_object('fact_id', f.id, 'text', f.text, 'events', `+factEvents+`)
				FROM facts f WHERE f.id IN (SELECT fact FROM evidence WHERE observation = o.id ORDER BY fact DESC LIMIT 10)
				ORDER BY f.stated_at DESC, f.id DESC
			) AS sources,
			ARRAY(
				WITH RECURSIVE past AS (
					SELECT id, text, time, stated_at, superseded_by FROM observations WHERE bank = o.bank AND superseded_by = o.id
					UNION ALL
					-- The limit also keeps this from becoming a join with all the bank's history.
					SELECT older.* FROM past, LATERAL (
						SELECT id, text, time, stated_at, superseded_by FROM observations
						WHERE bank = o.bank AND superseded_by = past.id LIMIT 20) older
				)
				SELECT to_json(nearest) FROM (SELECT * FROM past LIMIT 20) nearest ORDER BY stated_at DESC, id DESC
			) AS history, `+cursorColumn("o.id")+`
		FROM observations o WHERE o.bank = @bank AND `+state+
		andIf(f.IDs != nil, "o.id = ANY (@ids::bigint[])")+
		andIf(f.After != nil, "o.id < @after")+`
		ORDER BY o.id DESC LIMIT @limit`, f)
}

var mentalModelViews = `
	SELECT m.bank AS bank_id, m.name, m.question, m.answer, m.evidence AS observations, m.refreshed_at,
		CASE WHEN ` + taskFailed + ` THEN t.cause END AS cause, CASE WHEN ` + taskFailed + ` THEN ` + operatorText("t.error") + ` END AS error,
		CASE WHEN t.id IS NULL THEN 'fresh' WHEN t.gave_up_at IS NULL THEN 'refreshing' ELSE 'failed' END AS state,
		` + cursorColumn("0", "m.bank", "m.name") + `
	FROM mental_models m LEFT JOIN tasks t ON t.id = m.id AND t.kind = 'refresh'`

// ListMentalModels lists mental models by bank and name. It filters by Tenant and Bank.
func (r Reader) ListMentalModels(ctx context.Context, f view.Filter) (view.List[view.MentalModel], error) {
	return readPage[view.MentalModel](ctx, r, "mental models", mentalModelViews+`
		WHERE (m.bank, m.name) > (@after1, @after2)`+within(f, "m.bank")+`
		ORDER BY m.bank, m.name LIMIT @limit`, f)
}

// GetMentalModel returns one mental model, or [persistence.ErrNotFound].
func (r Reader) GetMentalModel(ctx context.Context, bank, name string) (view.MentalModel, error) {
	return readView[view.MentalModel](ctx, r, listing{"a mental model",
		mentalModelViews + ` WHERE m.bank = @bank AND m.name = @name`, map[string]any{"bank": bank, "name": name}})
}
