package dashboard

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/persistence"
)

// deleteItem deletes the event, fact or observation that the address names, and counts the facts that went.
func (d *dashboard) deleteItem(ctx context.Context, r *http.Request, bank string) (int, error) {
	var gone persistence.Forgotten
	sort, id := r.URL.Query().Get("type"), r.URL.Query().Get("id")
	number, err := strconv.ParseInt(id, 10, 64)
	switch {
	case bank == "" || id == "" || sort != "event" && (err != nil || sort != "fact" && sort != "observation"):
		return 0, mistake("Delete an item from its own page.")
	case sort == "event":
		gone, err = d.Worker.DeleteEvent(ctx, bank, id)
	case sort == "fact":
		gone, err = d.Worker.DeleteFact(ctx, bank, number)
	default:
		gone, err = d.Worker.DeleteObservation(ctx, bank, number)
	}
	if errors.Is(err, persistence.ErrOnlyWording) {
		return 0, mistake("That is only an earlier wording. Delete the observation that replaced it, or one of its facts.")
	}
	return gone.Facts, err
}

func (d *dashboard) correctFact(ctx context.Context, r *http.Request, bank string) (int, error) {
	id, err := strconv.ParseInt(r.URL.Query().Get("id"), 10, 64)
	if bank == "" || err != nil {
		return 0, mistake("Correct a fact from its own page.")
	}
	if err = d.Worker.CorrectFact(ctx, bank, id, typed(r, "text")); errors.Is(err, consumer.ErrBadCorrection) {
		return 0, mistake("That can't be saved: " + err.Error() + ".")
	}
	return 1, err
}
