package api

import (
	"encoding/json"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func (s *server) recallByQuery(r *request) (any, error) {
	return s.recall(r, memory.Query{
		Text:      r.either("q", r.query.Get("q"), r.query.Get("query")),
		Limit:     r.number("limit"),
		MaxTokens: r.number("max_tokens"),
		Tags:      r.values("tags"),
		Types:     r.values("types"),
		Since:     r.time("since"),
		Until:     r.time("until"),
	})
}

func (s *server) recallByBody(r *request) (any, error) {
	var body struct {
		Text      string          `json:"q"`
		Query     string          `json:"query"`
		Limit     int             `json:"limit"`
		MaxTokens int             `json:"max_tokens"`
		Types     []string        `json:"types"`
		Tags      []string        `json:"tags"`
		Since     json.RawMessage `json:"since"`
		Until     json.RawMessage `json:"until"`
	}
	r.decode(&body, "q, limit, max_tokens, types, tags, since and until")
	q := memory.Query{
		Text: r.either("q", body.Text, body.Query), Limit: body.Limit, MaxTokens: body.MaxTokens, Types: body.Types, Tags: body.Tags,
		Since: r.bodyTime("since", body.Since), Until: r.bodyTime("until", body.Until),
	}
	r.checkText("q", q.Text)
	r.checkText("tags", q.Tags...)
	if q.Limit < 0 || q.MaxTokens < 0 {
		r.fail("limit and max_tokens must be 0 or more")
	}
	return s.recall(r, q)
}

func (s *server) recall(r *request, q memory.Query) (any, error) {
	if err := memory.CheckTypes(q.Types); err != nil {
		r.fail("%v", err)
	}
	if r.checkPeriod(q.Since, q.Until); r.err != nil {
		return nil, r.err
	}
	items, err := s.Worker.Recall(r.Context(), r.bank, q)
	return view.List[memory.Recalled]{Items: append([]memory.Recalled{}, items...)}, err
}

func (s *server) contextByQuery(r *request) (any, error) {
	return s.context(r, memory.ContextQuery{
		Text: r.either("q", r.query.Get("q"), r.query.Get("query")), MaxTokens: r.number("max_tokens"), Tags: r.values("tags"),
	})
}

func (s *server) contextByBody(r *request) (any, error) {
	var body struct {
		memory.ContextQuery
		Query string `json:"query"`
	}
	r.decode(&body, "q, max_tokens and tags")
	q := body.ContextQuery
	q.Text = r.either("q", q.Text, body.Query)
	r.checkText("q", q.Text)
	r.checkText("tags", q.Tags...)
	if q.MaxTokens < 0 {
		r.fail("max_tokens must be 0 or more")
	}
	return s.context(r, q)
}

func (s *server) context(r *request, q memory.ContextQuery) (any, error) {
	if r.err != nil {
		return nil, r.err
	}
	return s.Worker.Context(r.Context(), r.bank, q)
}
