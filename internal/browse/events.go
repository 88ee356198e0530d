package browse

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

// taskFailed is true if the row of tasks named t is given up or awaits a retry. In any
// other row, the cause belongs to a call that may still be under way.
const taskFailed = `(t.gave_up_at IS NOT NULL OR t.not_before > now())`

// eventViews shapes the events and rejections whose ids the query "picked"
// gives. The two draw their ids from one sequence, so they sort as one list.
func eventViews(picked string) string {
	return `
		SELECT picked.id AS number, coalesce(e.key, r.key) AS id, coalesce(e.document, r.document) AS document_id,
			CASE WHEN e.state IN ('ok', 'gave_up') THEN 'ingested' ELSE coalesce(e.state, 'rejected') END AS state,
			CASE WHEN e.state IN ('ok', 'gave_up') THEN e.state END AS extraction,
			coalesce(r.cause, worst.cause) AS cause, coalesce(r.detail, ` + operatorText("worst.error") + `) AS error, worst.attempts,
			CASE WHEN e.state <> 'pending' OR r.id IS NOT NULL THEN coalesce(r.created_at, worst.gave_up_at) END AS failed_at,
			content.*, encode(r.body, 'base64') AS body_base64,
			e.role, e.name, e.context, e.time AS timestamp, e.tags, e.metadata, e.duplicate_of, e.replaced,
			timestamptz 'epoch' + coalesce(e.published, r.published) / 1000 * interval '1 microsecond' AS published_at,
			` + cursorColumn("picked.id") + `
		FROM (` + picked + `) picked
		LEFT JOIN events e ON e.id = picked.id
		LEFT JOIN rejections r ON r.id = picked.id
		LEFT JOIN LATERAL (
			SELECT coalesce(e.original, string_agg(c.text, '' ORDER BY position, start)) AS content,
				min(t.not_before) FILTER (WHERE t.gave_up_at IS NULL AND t.not_before > now()) AS retry_at,
				json_agg(json_build_object('text', c.text, 'cause', t.cause, 'error', ` + operatorText("t.error") + `) ORDER BY position, start)
					FILTER (WHERE t.gave_up_at IS NOT NULL) AS skipped
			FROM chunks c LEFT JOIN tasks t ON t.id = c.id AND t.kind = 'extract' WHERE c.event = e.id
		) content ON true
		LEFT JOIN LATERAL (
			SELECT t.cause, t.error, t.attempts, t.gave_up_at
			FROM chunks c JOIN tasks t ON t.id = c.id AND t.kind = 'extract' WHERE c.event = e.id AND ` + taskFailed + `
			ORDER BY t.gave_up_at DESC NULLS LAST, t.attempts DESC, t.id LIMIT 1
		) worst ON true
		ORDER BY picked.id DESC`
}

// ListEvents lists a Bank's events, rejected ones too, last stored first. It
// filters by State (which may also be "gave_up"), Cause, Document and Since.
// Since is when they were given up or rejected if State asks for those, and
// otherwise when they were published.
func (r Reader) ListEvents(ctx context.Context, f view.Filter) (view.List[view.Event], error) {
	stored, err := r.ListStoredEvents(ctx, f)
	page := view.List[view.Event]{Items: make([]view.Event, len(stored.Items)), Next: stored.Next}
	for i, item := range stored.Items {
		page.Items[i] = item.Event
	}
	return page, err
}

// ListStoredEvents is [Reader.ListEvents] with each event's number.
func (r Reader) ListStoredEvents(ctx context.Context, f view.Filter) (view.List[view.StoredEvent], error) {
	var (
		since   = !f.Since.IsZero()
		gaveUp  = f.State == "gave_up"
		refused = f.State == "rejected"
		shared  = "bank = @bank" +
			andIf(f.After != nil, "id < @after") +
			andIf(f.Document != "", "document = @document") +
			andIf(since && !gaveUp && !refused, "published >= extract(epoch FROM @since::timestamptz) * 1e9")
	)
	// Few of a large bank's events have tasks, so it is fastest to start from the tasks.
	hasTask := `id IN (SELECT c.event FROM tasks t JOIN chunks c USING (id) WHERE t.bank = @bank AND t.kind = 'extract'` +
		andIf(f.Cause != "", "t.cause = @cause AND "+taskFailed) +
		andIf(f.State == "pending", "t.gave_up_at IS NULL") +
		andIf(gaveUp, "t.gave_up_at IS NOT NULL") +
		andIf(gaveUp && since, "t.gave_up_at >= @since") + `)`
	events := `SELECT id FROM events WHERE ` + shared +
		andIf(refused, "false") +
		andIf(f.State == "ingested", "state IN ('ok', 'gave_up')") +
		andIf(f.State != "" && f.State != "ingested", "state = @state") +
		andIf(f.Cause != "" || f.State == "pending" || (gaveUp && since), hasTask)
	rejections := `SELECT id FROM rejections WHERE ` + shared +
		andIf(f.State != "" && !refused, "false") +
		andIf(f.Cause != "", "cause = @cause") +
		andIf(refused && since, "created_at >= @since")

	const newest = " ORDER BY id DESC LIMIT @limit"
	page, err := readPage[view.StoredEvent](ctx, r, "events",
		eventViews("("+events+newest+") UNION ALL ("+rejections+newest+")"+newest), f)
	for i := range page.Items {
		page.Items[i].Event = tidyEvent(page.Items[i].Event)
	}
	return page, err
}

// GetEvent returns the event with the id that its publisher knows, or else the
// latest rejection that carried that id, or else [persistence.ErrNotFound].
func (r Reader) GetEvent(ctx context.Context, bank, id string) (view.Event, error) {
	find := func(table string) (view.Event, error) {
		return readView[view.Event](ctx, r, listing{"an event",
			eventViews(`SELECT id FROM `+table+` WHERE bank = @bank AND key = @key`) + ` LIMIT 1`,
			map[string]any{"bank": bank, "key": id}})
	}
	event, err := find("events")
	if errors.Is(err, persistence.ErrNotFound) {
		event, err = find("rejections")
	}
	return tidyEvent(event), err
}

// GetRejection returns the rejected event that is stored under a number, or
// [persistence.ErrNotFound].
func (r Reader) GetRejection(ctx context.Context, bank string, number int64) (view.Event, error) {
	event, err := readView[view.Event](ctx, r, listing{"a rejected event",
		eventViews(`SELECT id FROM rejections WHERE bank = @bank AND id = @number`), map[string]any{"bank": bank, "number": number}})
	return tidyEvent(event), err
}

func tidyEvent(e view.Event) view.Event {
	if len(e.Body) > 0 && utf8.Valid(e.Body) {
		e.Content, e.Body = string(e.Body), nil
	}
	if string(e.Metadata) == "null" {
		e.Metadata = nil
	}
	return e
}
