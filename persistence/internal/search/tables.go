package search

import (
	"strings"

	"github.com/retaind/retaind/memory"
)

// A table is one type of memory, as fragments of SQL. Statements call it t.
type table struct {
	holds   string // the Type of its rows
	name    string
	bank    string // the column that names it
	current string // the condition on rows that can be found
	size    string // their number, from a row of banks
	// columns are what [lookup.scan] reads, from t and from what join adds to it.
	columns, join string
	// matches is the condition on a row's tags and time.
	matches string
	// newest is the FROM clause, and what follows it, of the sample.
	newest string
	// latest selects the ids of the @keep latest rows that pass the filters.
	latest string
}

const (
	termsColumn = `coalesce(array_to_string(tsvector_to_array(t.terms), ' '), '')`
	// tagsAndTime names no table, so that it fits events too.
	tagsAndTime = `(@tags::text[] IS NULL OR (tags ?& @tags) IS TRUE)
		AND time BETWEEN coalesce(@since::timestamptz, '-infinity') AND coalesce(@until::timestamptz, 'infinity')`
	// The stored tags are checked first, which spares most rows of older workers the slower test.
	derivedMatches = tagsAndTime + ` AND (@tags::text[] IS NULL OR (safe_tags(t.bank, t.id, t.tags, t.terms) ?& @tags) IS TRUE)`
	// Only the index on (bank, id) gives this order without a sort. With a plain
	// "bank =", the primary key would too, by way of every other bank's rows.
	lastWritten = `{table} t WHERE t.bank = ANY (ARRAY[@bank::text]) AND {current} ORDER BY t.bank DESC, t.id DESC`
	latestRows  = `SELECT t.id FROM {table} t WHERE t.bank = @bank AND {filters} ORDER BY t.time DESC, t.id DESC LIMIT @keep`
	// liveEvents are the bank's events that have content.
	liveEvents = `events WHERE bank = @bank AND NOT replaced AND duplicate_of IS NULL`
)

var (
	factTable = table{
		holds: memory.TypeFact, name: "facts", bank: "bank", current: "true", size: "facts",
		columns: `t.id, t.text, t.speaker, t.time, t.stated_at, coalesce(t.utc_offset, 0), t.sources, ` + termsColumn,
		matches: derivedMatches, newest: lastWritten, latest: latestRows,
	}
	observationTable = table{
		holds: memory.TypeObservation, name: "observations", bank: "bank", current: "t.superseded_by IS NULL", size: "observations",
		columns: `t.id, t.text, '', t.time, t.stated_at, coalesce(t.utc_offset, 0), NULL::bigint[], ` + termsColumn,
		matches: derivedMatches, newest: lastWritten, latest: latestRows,
	}
	// Events are searched by their chunks. One that is not yet indexed has no bank, and so passes no filter.
	eventTable = table{
		holds: memory.TypeEvent, name: "chunks", bank: "event_bank", current: "t.text <> ''", size: "pending + ingested",
		columns: `t.id, t.text, coalesce(nullif(e.name, ''), e.role), e.time, e.time, e.utc_offset, NULL::bigint[], ` + termsColumn + `,
			e.id, e.key, e.document, e.published, e.state = 'ok'`,
		join: `, LATERAL (SELECT * FROM events WHERE id = t.event LIMIT 1) e`,
		matches: `(@tags::text[] IS NULL AND @since::timestamptz IS NULL AND @until::timestamptz IS NULL
			OR (SELECT ` + tagsAndTime + ` FROM events WHERE id = t.event))`,
		newest: `(SELECT * FROM ` + liveEvents + ` ORDER BY time DESC, id DESC LIMIT @limit) e,
			LATERAL (SELECT * FROM chunks WHERE event = e.id LIMIT @limit) t`,
		latest: `SELECT ` + firstChunk("events.id") + ` FROM ` + liveEvents + ` AND ` + tagsAndTime + ` ORDER BY time DESC, id DESC LIMIT @keep`,
	}
)

func firstChunk(event string) string {
	return `(SELECT min(ARRAY[position, start, id]) FROM chunks WHERE event = ` + event + `)[3]`
}

// expand fills in a statement. {filters} checks the bank in a form that no index
// serves, so that the planner can't choose to read the whole bank in place of the
// rows that the statement's other conditions name.
func (t table) expand(sql string) string {
	for _, fragment := range [][2]string{
		{"{newest}", t.newest},
		{"{latest}", t.latest},
		{"{join}", t.join},
		{"{filters}", `{current} AND (t.` + t.bank + ` = @bank) IS TRUE AND ` + t.matches},
		{"{table}", t.name},
		{"{current}", t.current},
		{"{columns}", t.columns},
		{"{size}", t.size},
	} {
		sql = strings.ReplaceAll(sql, fragment[0], fragment[1])
	}
	return sql
}
