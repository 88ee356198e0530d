package api

import (
	"encoding/json"
	"strings"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func (s *server) recallByQuery(r *request) (any, error) {
	return s.recall(r, memory.Query{
		Text:      r.either("q", r.query.Get("q"), r.query.Get("query")),
		Limit:     r.number("limit"),
		MaxTokens: r.number("max_tokens"),
		Tags:      strings.FieldsFunc(strings.Join(r.query["tags"], ","), func(c rune) bool { return c == ',' }),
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
		Tags      []string        `json:"tags"`
		Since     json.RawMessage `json:"since"`
		Until     json.RawMessage `json:"until"`
	}
	r.decode(&body, "q, limit, max_tokens, tags, since and until")
	q := memory.Query{
		Text: r.either("q", body.Text, body.Query), Limit: body.Limit, MaxTokens: body.MaxTokens, Tags: body.Tags,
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
	if r.checkPeriod(q.Since, q.Until); r.err != nil {
		return nil, r.err
	}
	items, err := s.Worker.Recall(r.Context(), r.bank, q)
	return view.List[memory.Recalled]{Items: append([]memory.Recalled{}, items...)}, err
}
