package api

import (
	"errors"
	"net/http"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

func (s *server) createKey(r *request) (any, error) {
	var body view.KeyRequest
	r.decode(&body, "tenant or bank, access and name")
	if err := auth.CheckRequest(body); err != nil {
		r.fail("%v", err)
	}
	if r.err != nil {
		return nil, r.err
	}
	// Count first. A failure after the key is stored would lose its secret.
	banks, err := s.read.CountBanks(r.Context(), body.Scope)
	if err != nil {
		return nil, err
	}
	key, err := s.Keys.Create(r.Context(), r.caller, body)
	key.Banks = banks
	return key, err
}

func (s *server) revokeKey(r *request) (any, error) {
	if r.decodeNothing(); r.err != nil {
		return nil, r.err
	}
	err := s.Keys.Revoke(r.Context(), r.caller, r.id)
	if errors.Is(err, persistence.ErrNotFound) {
		return nil, refuse(http.StatusNotFound, "not_found", "no key has this id: GET /v1/keys lists them")
	}
	return nil, err
}
