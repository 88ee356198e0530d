package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// An index is a copy of a bank's current observations. It takes an outcome only as a hint of
// which ones to read again. That is why outcomes may repeat, and come in any order.
type index struct {
	bankURL, token string
	held           map[int64]observation
	// write stores an observation, or deletes it if o is nil.
	write func(id int64, o *observation) error
	// after is the position in the outcomes, and empty until there is a snapshot. An index
	// that outlives its process would store it along with what it holds.
	after string
}

type observation struct {
	ID   int64     `json:"id"`
	Text string    `json:"text"`
	Time time.Time `json:"time"`
	Tags []string  `json:"tags,omitempty"`
}

type outcome struct {
	Type string
	Data struct{ Changed, Removed []int64 }
}

type outcomes struct {
	Items []outcome
	Next  json.Number
}

var errExpired = errors.New("the position has expired")

// step takes a snapshot if it needs one, and otherwise waits for some outcomes and applies them.
func (x *index) step(ctx context.Context, waitSeconds int) error {
	if x.after == "" {
		return x.snapshot(ctx)
	}
	var page outcomes
	if err := x.get(ctx, "/outcomes", url.Values{"after": {x.after}, "wait": {strconv.Itoa(waitSeconds)}}, &page); errors.Is(err, errExpired) {
		return x.snapshot(ctx)
	} else if err != nil {
		return err
	}
	if err := x.apply(ctx, page.Items); err != nil {
		return err
	}
	x.after = page.Next.String()
	return nil
}

// snapshot takes the position first, so that whatever changes during the read has an outcome after it.
func (x *index) snapshot(ctx context.Context) error {
	var now outcomes
	if err := x.get(ctx, "/outcomes", nil, &now); err != nil {
		return err
	}
	if err := x.readAll(ctx); err != nil {
		return err
	}
	x.after = now.Next.String()
	return nil
}

// apply works as well for outcomes that come from NATS or by webhook, one call at a time.
func (x *index) apply(ctx context.Context, outcomes []outcome) error {
	var ids []int64
	for _, o := range outcomes {
		if o.Type == "observations.reset" {
			return x.readAll(ctx)
		}
		ids = append(append(ids, o.Data.Changed...), o.Data.Removed...)
	}
	slices.Sort(ids)
	for some := range slices.Chunk(slices.Compact(ids), 100) {
		query := url.Values{}
		for _, id := range some {
			query.Add("ids", strconv.FormatInt(id, 10))
		}
		if err := x.read(ctx, query, some); err != nil {
			return err
		}
	}
	return nil
}

func (x *index) readAll(ctx context.Context) error {
	return x.read(ctx, url.Values{}, slices.Collect(maps.Keys(x.held)))
}

// read stores the observations that the query lists, and deletes those of the expected ones that it doesn't.
func (x *index) read(ctx context.Context, query url.Values, expected []int64) error {
	listed := map[int64]bool{}
	for more := true; more; {
		var page struct {
			Items []observation
			Next  string
		}
		if err := x.get(ctx, "/observations", query, &page); err != nil {
			return err
		}
		for _, o := range page.Items {
			if listed[o.ID] = true; !reflect.DeepEqual(o, x.held[o.ID]) {
				if err := x.write(o.ID, &o); err != nil {
					return err
				}
				x.held[o.ID] = o
			}
		}
		query.Set("cursor", page.Next)
		more = page.Next != ""
	}
	for _, id := range expected {
		if _, held := x.held[id]; held && !listed[id] {
			if err := x.write(id, nil); err != nil {
				return err
			}
			delete(x.held, id)
		}
	}
	return nil
}

func (x *index) get(ctx context.Context, path string, query url.Values, into any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, x.bankURL+path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	if x.token != "" {
		request.Header.Set("Authorization", "Bearer "+x.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return json.NewDecoder(response.Body).Decode(into)
	case http.StatusGone:
		return errExpired
	default:
		said, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return fmt.Errorf("%s: HTTP %d: %s", path, response.StatusCode, said)
	}
}
