package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/retaind/retaind/memory"
)

// followWait is how many seconds a worker may hold a request while there is no outcome.
const followWait = "20"

type outcomePage struct {
	Items []memory.Outcome `json:"items"`
	Next  uint64           `json:"next"`
}

// Position returns the position that [Client.Follow] takes to get only the outcomes from
// now on. The bank is as for Follow.
func (c *Client) Position(ctx context.Context, bank string) (uint64, error) {
	path, err := c.outcomesPath(bank, url.Values{})
	if err != nil {
		return 0, err
	}
	var page outcomePage
	err = c.call(ctx, http.MethodGet, path, nil, &page)
	return page.Next, err
}

// Follow hands a bank's outcomes to handle as they come, over HTTP, until ctx ends or handle
// fails. The empty bank means all those of the client's tenant, or else of its token.
//
// It starts after a position, and 0 is before the oldest outcome that is kept. handle gets
// the position to go on from, which is worth saving even when it comes with no outcomes.
//
// Follow outlasts outages. If outcomes after the position have expired, it returns an
// [*APIError] with the code "position_expired".
func (c *Client) Follow(ctx context.Context, bank string, after uint64, handle func(outcomes []memory.Outcome, next uint64) error) error {
	for {
		path, err := c.outcomesPath(bank, url.Values{"after": {strconv.FormatUint(after, 10)}, "wait": {followWait}})
		if err != nil {
			return err
		}
		var page outcomePage
		if err := c.poll(ctx, path, &page, func() bool { return len(page.Items) > 0 || page.Next != after }); err != nil {
			return err
		}
		if err := handle(page.Items, page.Next); err != nil {
			return err
		}
		after = page.Next
	}
}

func (c *Client) outcomesPath(bank string, query url.Values) (string, error) {
	if bank != "" {
		return c.bankPath(bank) + "/outcomes?" + query.Encode(), c.checkBank(bank)
	}
	if c.tenant != "" {
		query.Set("tenant", c.tenant)
	}
	return "/v1/outcomes?" + query.Encode(), nil
}
