package client_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/memory"
)

func overHTTP(t *testing.T, rig *apitest.Rig, options ...client.Option) *client.Client {
	t.Helper()
	own := []client.Option{client.WithURL(rig.URL), client.WithToken("s3cret"), client.WithHTTPClient(&http.Client{Transport: rig.Transport})}
	return must[*client.Client](t)(client.New(nil, append(own, options...)...))
}

func TestOverHTTPEachVectorReachesTheBankOfItsSubject(t *testing.T) {
	t.Parallel()
	var vectors []map[string]string
	if err := json.Unmarshal(must[[]byte](t)(os.ReadFile("../examples/vectors.json")), &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	rig := apitest.Start(t, "s3cret")
	for i, v := range vectors {
		_, err := overHTTP(t, rig, client.WithTenant(v["tenant"])).Retain(t.Context(), v["bank"], client.Event{ID: v["id"], Content: "Vector " + strconv.Itoa(i)})
		check(t, err)
	}
	rig.Settle()
	for i, v := range vectors {
		bank := must[string](t)(memory.DecodeBank(strings.TrimPrefix(v["subject"], "retain.")))
		got := must[[]memory.Recalled](t)(overHTTP(t, rig).Recall(t.Context(), bank, memory.Query{Types: []string{memory.TypeEvent}}))
		if len(got) != 1 || got[0].Text != "Vector "+strconv.Itoa(i) || got[0].Sources[0].EventID != v["id"] {
			t.Errorf("%v: got %+v", v, got)
		}
	}
}

// A lossy transport loses every other answer, after the worker has acted on the request.
type lossy struct {
	*http.Transport
	requests atomic.Int64
}

func (l *lossy) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := l.Transport.RoundTrip(r)
	if err == nil && l.requests.Add(1)%2 == 1 {
		return nil, errors.Join(io.ErrUnexpectedEOF, resp.Body.Close())
	}
	return resp, err
}

func TestOverHTTPALostAnswerStoresNothingTwiceAndARefusalIsNotRetried(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	link := &lossy{Transport: rig.Transport}
	through := client.WithHTTPClient(&http.Client{Transport: link})
	receipt, err := overHTTP(t, rig, through).Retain(t.Context(), "ana",
		client.Event{Content: "I like tea."}, client.Event{Content: "I play the cello.", DocumentID: "d", UpdateMode: "replace"})
	check(t, err)
	c := overHTTP(t, rig)
	check(t, c.Wait(t.Context(), receipt))
	if events := rig.Status("ana").Events; link.requests.Load() != 4 || events.Ingested != 2 || events.Rejected != 0 {
		t.Errorf("%d requests stored %+v", link.requests.Load(), events)
	}

	_, err = overHTTP(t, rig, through, client.WithToken("wrong")).Retain(t.Context(), "ana", client.Event{Content: "Hi"})
	if refusal, ok := errors.AsType[*client.APIError](err); !ok || refusal.Status != http.StatusUnauthorized || link.requests.Load() != 6 {
		t.Errorf("got %v after %d requests", err, link.requests.Load())
	}
	conflict := must[client.Receipt](t)(c.Retain(t.Context(), "ana", client.Event{ID: receipt.IDs[0], Content: "I like coffee."}))
	if failed, ok := errors.AsType[*client.EventError](c.Wait(t.Context(), conflict)); !ok || failed.Cause != "id_conflict" {
		t.Errorf("got %v", failed)
	}

	answer := must[memory.Reflection](t)(c.Reflect(t.Context(), "ana", memory.Question{Text: "Who plays the cello?"}))
	if !strings.Contains(answer.Text, "cello") || len(answer.Items) == 0 {
		t.Errorf("got %+v", answer)
	}
	if gone := must[memory.Deleted](t)(c.ForgetDocument(t.Context(), "ana", "d")); gone.Events != 1 {
		t.Errorf("the document had %+v", gone)
	}
	must[memory.Deleted](t)(c.Forget(t.Context(), "ana"))
	if left := rig.Status("ana").Events; left.Ingested != 0 {
		t.Errorf("%+v is left", left)
	}
}

func TestFollowGivesABanksOutcomesAfterAPositionThoughAnswersAreLost(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	c := overHTTP(t, rig, client.WithTenant("acme"))
	follower := overHTTP(t, rig, client.WithTenant("acme"), client.WithHTTPClient(&http.Client{Transport: &lossy{Transport: rig.Transport}}))
	// completed follows until an event is completed, and returns all those that were.
	completed := func(bank string, after uint64, last string) (ids []string) {
		t.Helper()
		enough := errors.New("enough")
		err := follower.Follow(t.Context(), bank, after, func(outcomes []memory.Outcome, _ uint64) error {
			for _, o := range outcomes {
				for _, id := range []string{"first", "foreign", "second"} {
					if o.Type == "retain.completed" && strings.Contains(string(o.Data), id) {
						ids = append(ids, id)
					}
				}
			}
			if slices.Contains(ids, last) {
				return enough
			}
			return nil
		})
		if !errors.Is(err, enough) {
			t.Fatal(err)
		}
		return ids
	}
	rig.Retain("acme.ana", `{"id": "first", "content": "I like tea."}`)
	completed("ana", 0, "first")
	position := must[uint64](t)(c.Position(t.Context(), "ana"))
	rig.Retain("globex.ana", `{"id": "foreign", "content": "I like tea."}`)
	rig.Settle()
	rig.Retain("acme.ana", `{"id": "second", "content": "I play the cello."}`)
	for _, bank := range []string{"ana", ""} {
		if got := completed(bank, position, "second"); !slices.Equal(got, []string{"second"}) {
			t.Errorf("following %q gave %v", bank, got)
		}
	}
	err := c.Follow(t.Context(), "ana", position+1e6, func([]memory.Outcome, uint64) error { return errors.New("an outcome") })
	if refusal, ok := errors.AsType[*client.APIError](err); !ok || refusal.Code != "position_expired" {
		t.Errorf("got %v", err)
	}
}
