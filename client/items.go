package client

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/retaind/retaind/memory"
)

// A Fact is one statement that was extracted from a bank's events.
type Fact struct {
	ID      int64           `json:"id"`
	Text    string          `json:"text"`
	Speaker string          `json:"speaker"`
	Time    time.Time       `json:"time"`
	Tags    []string        `json:"tags"`
	Sources []memory.Source `json:"sources"`
	// Observations are the ids of those that cite it, history included.
	Observations []int64 `json:"observations"`
}

// An Observation is a belief that a bank's facts support.
type Observation struct {
	ID   int64     `json:"id"`
	Text string    `json:"text"`
	Time time.Time `json:"time"`
	Tags []string  `json:"tags"`
	// SupersededBy is the id of the one that took its place, or 0 if it is current.
	SupersededBy int64 `json:"superseded_by"`
	// Sources are the latest of the facts that support it.
	Sources []Evidence `json:"sources"`
}

// Evidence is a fact that supports an observation.
type Evidence struct {
	FactID int64  `json:"fact_id"`
	Text   string `json:"text"`
}

// Fact returns a fact by the id that recall gives. An id that the bank lacks is an [APIError] with status 404.
func (c *Client) Fact(ctx context.Context, bank string, id int64) (Fact, error) {
	return get[Fact](ctx, c, bank, "/facts/"+strconv.FormatInt(id, 10))
}

// Observation is [Client.Fact] for an observation.
func (c *Client) Observation(ctx context.Context, bank string, id int64) (Observation, error) {
	return get[Observation](ctx, c, bank, "/observations/"+strconv.FormatInt(id, 10))
}

func get[T any](ctx context.Context, c *Client, bank, route string) (answer T, err error) {
	if err = c.checkBank(bank); err == nil {
		err = c.call(ctx, http.MethodGet, c.bankPath(bank)+route, nil, &answer)
	}
	return answer, err
}
