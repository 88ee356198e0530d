package dashboard

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

const (
	glanceRows = 6 // in a table that shares its page with others
	pageRows   = 50
)

func (d *dashboard) overview(ctx context.Context, p *page) (any, error) {
	var data struct {
		trouble
		Plots []plot
	}
	if !p.Scope().IsFleet() { // The backlog and the activity are kept only for the whole fleet.
		var err error
		data.trouble, err = d.trouble(ctx, p.filter())
		return &data, err
	}
	base := p.filter() // Read before the goroutines, one of which writes to p.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		// Without the broker, the rest of the page is still worth showing.
		ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
		defer cancel()
		backlog, _, err := d.Worker.Backlog(ctx)
		p.Backlog, p.NoBroker = backlog, err != nil
		p.Stalled = view.Stall(d.Worker.Stalled(ctx))
		return nil
	})
	group.Go(func() (err error) {
		data.trouble, err = d.trouble(ctx, base)
		return err
	})
	group.Go(func() error {
		bars, minutes := 60, 1
		if p.Param("range") == "day" {
			bars, minutes = 72, 20
		}
		activity, err := d.read.Activity(ctx, bars, minutes)
		data.Plots = plots(activity, minutes)
		return err
	})
	return &data, group.Wait()
}

func (d *dashboard) bank(ctx context.Context, p *page) (any, error) {
	var data struct {
		trouble
		Observations view.List[view.Observation]
		MentalModels view.List[view.MentalModel]
		Recalled     []memory.Recalled
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		data.trouble, err = d.trouble(ctx, p.filter())
		return err
	})
	group.Go(func() (err error) {
		data.MentalModels, err = d.read.ListMentalModels(ctx, view.Filter{Bank: p.Bank})
		return err
	})
	group.Go(func() (err error) {
		if q := p.Param("q"); q != "" {
			data.Recalled, err = d.Worker.Recall(ctx, p.Bank, memory.Query{Text: q, Types: memory.AllTypes(), Limit: 20})
		} else {
			data.Observations, err = paged(ctx, p, d.read.ListObservations)
		}
		return err
	})
	return &data, group.Wait()
}

func (d *dashboard) contextBlock(ctx context.Context, p *page) (any, error) {
	return d.Worker.Context(ctx, p.Bank, memory.ContextQuery{Text: p.Param("q")})
}

func (d *dashboard) banks(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, d.read.ListBanks)
}

func (d *dashboard) operations(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, d.read.ListOperations)
}

func (d *dashboard) failures(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, d.read.DescribeFailures)
}

func (d *dashboard) events(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, d.read.ListStoredEvents)
}

func (d *dashboard) facts(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, d.read.ListFacts)
}

// filter is what every list on the page starts from.
func (p *page) filter() view.Filter {
	return view.Filter{Tenant: p.Tenant, Bank: p.Bank, Held: p.HeldKinds()}
}

// paged reads the page of a list that the address asks for.
func paged[T any](ctx context.Context, p *page, read func(context.Context, view.Filter) (view.List[T], error)) (view.List[T], error) {
	after, err := view.ParseCursor(p.Param("cursor"))
	if err != nil {
		return view.List[T]{}, mistake("The address is damaged. Go back to the list's first page.")
	}
	f := p.filter()
	f.State, f.Kind, f.Cause, f.Name = p.Param("state"), p.Param("kind"), p.Param("cause"), p.Param("name")
	f.Limit, f.After = pageRows, after
	return read(ctx, f)
}
