package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api/apitest" //nolint:depguard // The test is no part of the example.
	"github.com/retaind/retaind/internal/testenv"     //nolint:depguard // The test is no part of the example.
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A bank is one of a real worker, which a test changes at random.
type bank struct {
	*apitest.Rig
	t    *testing.T
	rand *rand.Rand
	said int
}

func newBank(t *testing.T, seed uint64) *bank {
	t.Parallel()
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	return &bank{Rig: apitest.Start(t, ""), t: t, rand: rand.New(rand.NewPCG(seed, 0))}
}

func (b *bank) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bank) call(method, path, body string) []byte {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.URL+"/v1/banks/ana"+path, strings.NewReader(body))
	b.check(err)
	response, err := b.Transport.RoundTrip(request)
	b.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if b.check(err); response.StatusCode/100 != 2 {
		b.t.Fatalf("%s %s: %s", method, path, answer)
	}
	return answer
}

// say makes an observation that is new, repeats one, or supersedes one.
func (b *bank) say(fields string) {
	b.said++
	content := fmt.Sprintf([]string{"I live in Town%d.", "I work at Firm%d.", "I own robot%d."}[b.rand.IntN(3)], b.rand.IntN(5))
	b.Retain("ana", fmt.Sprintf(`{"id": "m-%d", "content": %q, "tags": ["t%d"], %s}`, b.said, content, b.rand.IntN(2), fields))
	b.Settle()
}

// any returns the path of a random item of a list.
func (b *bank) any(list string) string {
	var page struct {
		Items []struct{ ID json.RawMessage }
	}
	b.check(json.Unmarshal(b.call("GET", "/"+list, ""), &page))
	return "/" + list + "/" + strings.Trim(string(page.Items[b.rand.IntN(len(page.Items))].ID), `"`)
}

func (b *bank) observations() map[int64]observation {
	var page struct{ Items []observation }
	b.check(json.Unmarshal(b.call("GET", "/observations?limit=1000", ""), &page))
	all := map[int64]observation{}
	for _, o := range page.Items {
		all[o.ID] = o
	}
	return all
}

func (b *bank) index() *index {
	x := &index{bankURL: b.URL + "/v1/banks/ana", held: map[int64]observation{}, write: func(int64, *observation) error { return nil }}
	b.check(x.step(b.t.Context(), 0))
	return x
}

func (b *bank) catchesUp(x *index, with string) {
	b.t.Helper()
	b.Settle()
	testenv.Eventually(b.t, "the index to equal the bank after "+with, func() bool {
		b.check(x.step(b.t.Context(), 0))
		return reflect.DeepEqual(x.held, b.observations())
	})
}

// changes are all the ways in which observations change. Each starts from a bank that has some.
var changes = map[string]func(*bank){
	"a replace":               func(b *bank) { b.say(`"document_id": "d", "update_mode": "replace"`) },
	"forgetting a document":   func(b *bank) { b.call("DELETE", "/documents/d", "") },
	"forgetting the bank":     func(b *bank) { b.call("DELETE", "", "") },
	"deleting an event":       func(b *bank) { b.call("DELETE", b.any("events"), "") },
	"deleting a fact":         func(b *bank) { b.call("DELETE", b.any("facts"), "") },
	"deleting an observation": func(b *bank) { b.call("DELETE", b.any("observations"), "") },
	"a correction":            func(b *bank) { b.call("PATCH", b.any("facts"), `{"text": "Ana keeps bees."}`) },
	"an import": func(b *bank) {
		file := b.call("GET", "/export", "")
		b.call("DELETE", "", "")
		b.call("POST", "/import", string(file))
	},
	"a rebuild": func(b *bank) {
		b.call("POST", "/rebuild", "")
		b.await("rebuild.completed")
	},
	"an expiry": func(b *bank) {
		b.Retain("ana", `{"content": "I once had a pony.", "timestamp": "2001-01-01"}`)
		b.Settle()
		b.call("PATCH", "/settings", `{"keep_for": "24h"}`)
		b.await("event.expired")
	},
}

func (b *bank) await(kind string) {
	testenv.Eventually(b.t, kind, func() bool { return strings.Contains(string(b.call("GET", "/outcomes?after=0&limit=1000", "")), kind) })
}

func TestAnIndexEqualsTheBankThoughOutcomesRepeatAndComeOutOfOrder(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b := newBank(t, seed)
			b.Retain("ana", "I have a cat.") // Only the snapshot tells of this.
			b.Settle()
			b.await("consolidation.completed")
			// One index gets each outcome once, so that no repeat hides a missing id. The other
			// gets each up to three times, and each copy after a random delay.
			orderly, jumbled := b.index(), b.index()
			var delayed []outcome
			deliver := func(share float64) {
				var page outcomes
				b.check(jumbled.get(t.Context(), "/outcomes", url.Values{"after": {jumbled.after}, "limit": {"1000"}}, &page))
				jumbled.after = page.Next.String()
				for _, o := range page.Items {
					delayed = append(delayed, slices.Repeat([]outcome{o}, 1+b.rand.IntN(3))...)
				}
				b.rand.Shuffle(len(delayed), func(i, j int) { delayed[i], delayed[j] = delayed[j], delayed[i] })
				for range int(share * float64(len(delayed))) {
					b.check(jumbled.apply(t.Context(), delayed[:1]))
					delayed = delayed[1:]
				}
			}

			names := slices.Sorted(maps.Keys(changes))
			b.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			for _, name := range names {
				for _, document := range []string{"d", "e", "d"} {
					b.say(`"document_id": "` + document + `"`)
					b.catchesUp(orderly, "a consolidation")
				}
				changes[name](b)
				b.catchesUp(orderly, name)
				deliver(0.3)
			}
			b.say(`"document_id": "e"`)
			b.catchesUp(orderly, "the last consolidation")
			testenv.Eventually(t, "the jumbled index to equal the bank", func() bool {
				deliver(1)
				return len(jumbled.held) > 0 && reflect.DeepEqual(jumbled.held, b.observations())
			})
		})
	}
}

func TestAnIndexStartsAgainWhenItHasMissedOutcomes(t *testing.T) {
	b := newBank(t, 0)
	b.Retain("ana", "I live in Porto.")
	b.await("consolidation.completed")
	x := b.index()
	b.call("DELETE", "", "")
	b.await("bank.deleted")
	b.check(b.Outcomes().Purge(t.Context()))
	b.Retain("ana", "I like tea.")
	b.catchesUp(x, "a gap")
}

func TestAnIndexDropsWhatPostgresHasLost(t *testing.T) {
	b := newBank(t, 0)
	b.Retain("ana", "I live in Porto.")
	b.await("consolidation.completed")
	x := b.index()
	lost := maps.Clone(x.held)
	// The database is as it was before the consolidation, and has restarted.
	b.Exec(`DELETE FROM observations; DELETE FROM evidence; INSERT INTO tasks (id, kind, bank) SELECT id, 'consolidate', bank FROM facts;
		INSERT INTO operations (bank, kind) VALUES ('ana', 'consolidate'); UPDATE checkpoint SET saved_at = now(); DELETE FROM epoch`)
	b.catchesUp(x, "a failover")
	if len(lost) != 1 || len(x.held) != 1 || reflect.DeepEqual(x.held, lost) {
		t.Errorf("the index had %v, and now has %v", lost, x.held)
	}
}
