package dashboard

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// confirmReplay counts first, because a replay may cost money. The form that it shows
// carries the count and its time, so that work given up later is left alone.
func (d *dashboard) confirmReplay(ctx context.Context, p *page) (any, error) {
	replay := selection(p.request, p.Bank)
	replay.Until, replay.DryRun = p.Time, true
	n, err := d.reopen(ctx, replay)
	return struct {
		Count  int64
		Action string
	}{int64(n), p.Here("until", p.Time.Format(time.RFC3339Nano), "count", strconv.Itoa(n))}, err
}

func (d *dashboard) replay(ctx context.Context, r *http.Request, bank string) (int, error) {
	replay := selection(r, bank)
	if !r.Form.Has("count") && !r.Form.Has("until") {
		return d.reopen(ctx, replay) // No count was confirmed.
	}
	confirmed, err := strconv.Atoi(r.FormValue("count"))
	if err == nil {
		replay.Until, err = time.Parse(time.RFC3339Nano, r.FormValue("until"))
	}
	if err != nil {
		return 0, mistake("The address is damaged. Go back and start the replay again.")
	}
	// A task that was being given up during the count has an earlier time, but wasn't counted.
	recount := replay
	recount.DryRun = true
	n, err := d.reopen(ctx, recount)
	if err != nil {
		return 0, err
	}
	if n > confirmed {
		return 0, &problem{Status: http.StatusConflict, Message: "More work has been given up than you confirmed, so nothing was replayed. Go back to count again."}
	}
	return d.reopen(ctx, replay)
}

func selection(r *http.Request, bank string) persistence.Replay {
	return persistence.Replay{
		Tenant: scopeOf(r).Tenant, Bank: bank, Kind: policy.Kind(r.FormValue("kind")), Cause: policy.Class(r.FormValue("cause")), Event: r.FormValue("event"),
	}
}

func (d *dashboard) reopen(ctx context.Context, replay persistence.Replay) (total int, err error) {
	counts, err := d.Worker.Replay(ctx, replay)
	for _, n := range counts {
		total += n
	}
	return total, err
}
