package api

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// reflectStatus has the causes whose status is not 503, which says that a retry costs nothing.
var reflectStatus = map[string]int{
	policy.OverBudget: http.StatusTooManyRequests,
	"too_large":       http.StatusRequestEntityTooLarge,
	"model_failed":    http.StatusBadGateway,
}

func (s *server) reflect(r *request) (any, error) {
	var body struct {
		memory.Question
		Query string `json:"query"`
	}
	r.decode(&body, "q and tags")
	q := body.Question
	q.Text = r.either("q", q.Text, body.Query)
	r.checkText("q", q.Text)
	r.checkText("tags", q.Tags...)
	if strings.TrimSpace(q.Text) == "" {
		r.fail(`send a question, as in {"q": "Where does Ana live?"}`)
	}
	if r.err != nil {
		return nil, r.err
	}
	answer, err := s.Worker.Reflect(r.Context(), r.bank, q)
	if why, ok := errors.AsType[*consumer.ReflectError](err); ok {
		return nil, refuse(cmp.Or(reflectStatus[why.Cause], http.StatusServiceUnavailable), why.Cause, "%s", why.Detail)
	}
	return answer, err
}
