package dashboard

import (
	"context"
	"strconv"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

// The pages in this file each show one item of a bank, between what it came from and
// what came of it:
//
//	event ─► fact ─► observation ─► a later observation

// An eventPage is an event, and what came of it.
type eventPage struct {
	view.Event
	Facts        view.List[view.Fact]
	Observations []view.Observation
}

func (d *dashboard) event(ctx context.Context, p *page) (any, error) {
	event, err := d.read.GetEvent(ctx, p.Bank, p.Param("id"))
	data := eventPage{Event: event}
	if err != nil || event.State == "rejected" {
		return data, err
	}
	data.Facts, err = paged(ctx, p, func(ctx context.Context, f view.Filter) (view.List[view.Fact], error) {
		f.Event = event.ID
		return d.read.ListFacts(ctx, f)
	})
	if err != nil {
		return nil, err
	}
	var ids []int64
	for _, fact := range data.Facts.Items {
		ids = append(ids, fact.Observations...)
	}
	data.Observations, err = d.observationsByID(ctx, p.Bank, ids)
	return data, err
}

func (d *dashboard) rejection(ctx context.Context, p *page) (any, error) {
	event, err := byID(ctx, p, d.read.GetRejection)
	return eventPage{Event: event}, err
}

func (d *dashboard) fact(ctx context.Context, p *page) (any, error) {
	var data struct {
		view.Fact
		CitedBy []view.Observation
	}
	var err error
	if data.Fact, err = byID(ctx, p, d.read.GetFact); err != nil {
		return nil, err
	}
	data.CitedBy, err = d.observationsByID(ctx, p.Bank, data.Observations)
	return data, err
}

func (d *dashboard) observation(ctx context.Context, p *page) (any, error) {
	var data struct {
		view.Observation
		Successor []view.Observation // one, or none if it is current
		Facts     view.List[view.Fact]
	}
	var err error
	if data.Observation, err = byID(ctx, p, d.read.GetObservation); err != nil {
		return nil, err
	}
	if data.SupersededBy != 0 {
		if data.Successor, err = d.observationsByID(ctx, p.Bank, []int64{data.SupersededBy}); err != nil {
			return nil, err
		}
	}
	data.Facts, err = paged(ctx, p, func(ctx context.Context, f view.Filter) (view.List[view.Fact], error) {
		f.Observation = data.ID
		return d.read.ListFacts(ctx, f)
	})
	return data, err
}

// observationsByID reads the latest of the given observations, up to a page of them.
func (d *dashboard) observationsByID(ctx context.Context, bank string, ids []int64) ([]view.Observation, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	observations, err := d.read.ListObservations(ctx, view.Filter{Bank: bank, State: "all", IDs: ids, Limit: pageRows})
	return observations.Items, err
}

// byID reads the item whose number the address gives.
func byID[T any](ctx context.Context, p *page, get func(context.Context, string, int64) (T, error)) (T, error) {
	id, err := strconv.ParseInt(p.Param("id"), 10, 64)
	if err != nil {
		return *new(T), persistence.ErrNotFound
	}
	return get(ctx, p.Bank, id)
}
