package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/persistence"
)

// numbered serves a route whose id is the number of a fact or an observation.
func numbered[T any](noun string, do func(ctx context.Context, bank string, id int64) (T, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		id := r.itemID(noun)
		if r.decodeNothing(); r.err != nil {
			return nil, r.err
		}
		answer, err := do(r.Context(), r.bank, id)
		return answer, itemError(noun, err)
	}
}

func (r *request) itemID(noun string) int64 {
	id, err := strconv.ParseInt(r.id, 10, 64)
	if err != nil {
		r.fail("the id of the %s must be a whole number, as recall and the lists give it", noun)
	}
	return id
}

func itemError(noun string, err error) error {
	switch {
	case errors.Is(err, persistence.ErrNotFound):
		return refuse(http.StatusNotFound, "not_found", "the bank has no %s with this id; one that was derived again has a new id", noun)
	case errors.Is(err, persistence.ErrOnlyWording):
		return refuse(http.StatusConflict, "only_wording", "%v", err)
	case errors.Is(err, consumer.ErrBadCorrection):
		return invalid(`send {"text": "…"}: %v`, err)
	}
	return err
}

func (s *server) deleteEvent(r *request) (any, error) {
	if r.decodeNothing(); r.err != nil {
		return nil, r.err
	}
	gone, err := s.Worker.DeleteEvent(r.Context(), r.bank, r.id)
	if errors.Is(err, persistence.ErrNotFound) {
		return nil, errNoEvent
	}
	return gone, err
}

func (s *server) correctFact(r *request) (any, error) {
	var body struct {
		Text string `json:"text"`
	}
	id := r.itemID("fact")
	if r.decode(&body, "text"); r.err != nil {
		return nil, r.err
	}
	if err := s.Worker.CorrectFact(r.Context(), r.bank, id, body.Text); err != nil {
		return nil, itemError("fact", err)
	}
	fact, err := s.read.GetFact(r.Context(), r.bank, id)
	return fact, itemError("fact", err)
}

func (s *server) rebuild(r *request) (any, error) {
	var body struct {
		DryRun bool `json:"dry_run"`
	}
	if r.decode(&body, "dry_run"); r.err != nil {
		return nil, r.err
	}
	if body.DryRun {
		return s.Worker.EstimateRebuild(r.Context(), r.bank)
	}
	return s.Worker.Rebuild(r.Context(), r.bank)
}
