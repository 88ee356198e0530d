package browse

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

// pageBytes ends a page early, so that a thousand long events aren't held at once.
const pageBytes = 4 << 20

// A listing is a query whose columns are named as the JSON fields of a view.
// It may use the fields of a filter by name, as in @bank. If it is paged, it
// ends in LIMIT @limit and has a column "cursor", made by [cursorColumn].
type listing struct {
	what string
	sql  string
	args map[string]any
}

func newListing(what, sql string, f view.Filter) listing {
	after := cmp.Or(f.After, &view.Cursor{})
	return listing{what, sql, map[string]any{
		"tenant": f.Tenant, "bank": f.Bank, "state": f.State, "kind": f.Kind, "cause": f.Cause, "document": f.Document,
		"observation": f.Observation, "since": f.Since, "until": f.Until, "limit": pageSize(f) + 1,
		"ids": f.IDs, "event": f.Event, "name": f.Name, "held": f.Held,
		"after": after.Number, "after1": after.Texts[0], "after2": after.Texts[1], "after3": after.Texts[2],
	}}
}

func pageSize(f view.Filter) int {
	return min(cmp.Or(max(f.Limit, 0), view.DefaultLimit), view.MaxLimit)
}

func cursorColumn(number string, texts ...string) string {
	return "json_build_object('n', " + number + ", 't', json_build_array(" + strings.Join(texts, ", ") + ")) AS cursor"
}

// andIf adds a condition to a WHERE clause. Conditions are left out, and not
// switched off by a parameter, so that the planner can turn them into joins.
func andIf(wanted bool, condition string) string {
	if !wanted {
		return ""
	}
	return " AND " + condition
}

// eachJSON runs a listing, and hands over each row as a JSON object.
func (r Reader) eachJSON(ctx context.Context, l listing, yield func(row []byte) error) error {
	args := map[string]any{"operator": !forKey(ctx)}
	maps.Copy(args, l.args)
	if err := r.store.ReadJSON(ctx, l.sql, args, yield); err != nil {
		return fmt.Errorf("read %s: %w", l.what, err)
	}
	return nil
}

func readViews[T any](ctx context.Context, r Reader, l listing) ([]T, error) {
	items := []T{}
	err := r.eachJSON(ctx, l, func(row []byte) error {
		items = append(items, *new(T))
		return json.Unmarshal(row, &items[len(items)-1])
	})
	return items, err
}

func readView[T any](ctx context.Context, r Reader, l listing) (T, error) {
	items, err := readViews[T](ctx, r, l)
	return only(view.List[T]{Items: items}, err)
}

func readPage[T any](ctx context.Context, r Reader, what, sql string, f view.Filter) (view.List[T], error) {
	var (
		page = view.List[T]{Items: []T{}}
		last struct{ Cursor view.Cursor }
		size int
	)
	err := r.eachJSON(ctx, newListing(what, sql, f), func(row []byte) error {
		if len(page.Items) == pageSize(f) || size > pageBytes {
			page.Next = last.Cursor.String()
			return nil
		}
		size += len(row)
		page.Items = append(page.Items, *new(T))
		return errors.Join(json.Unmarshal(row, &page.Items[len(page.Items)-1]), json.Unmarshal(row, &last))
	})
	return page, err
}

// only returns the one item that a list was asked for, or [persistence.ErrNotFound].
func only[T any](page view.List[T], err error) (T, error) {
	if err != nil || len(page.Items) == 0 {
		return *new(T), cmp.Or(err, persistence.ErrNotFound)
	}
	return page.Items[0], nil
}
