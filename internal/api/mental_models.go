package api

import (
	"errors"
	"net/http"

	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func (s *server) define(r *request) (any, error) {
	var body struct {
		Question string `json:"question"`
		Query    string `json:"query"`
	}
	r.decode(&body, "a question")
	body.Question = r.either("question", body.Question, body.Query)
	if err := policy.CheckMentalModel(r.name, body.Question); err != nil {
		r.fail(`%v: send {"question": "…"}`, err)
	}
	if r.err != nil {
		return nil, r.err
	}
	if err := s.Worker.DefineMentalModel(r.Context(), r.bank, r.name, body.Question); err != nil {
		return nil, err
	}
	return s.mentalModel(r)
}

func (s *server) mentalModel(r *request) (any, error) {
	model, err := s.read.GetMentalModel(r.Context(), r.bank, r.name)
	return model, noSuchMentalModel(err)
}

func (s *server) deleteMentalModel(r *request) (any, error) {
	return nil, noSuchMentalModel(s.Worker.DeleteMentalModel(r.Context(), r.bank, r.name))
}

func noSuchMentalModel(err error) error {
	if errors.Is(err, persistence.ErrNotFound) {
		return refuse(http.StatusNotFound, "not_found", "the bank has no mental model with this name: PUT a question to make one")
	}
	return err
}
