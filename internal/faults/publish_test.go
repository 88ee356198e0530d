//go:build integration && unix

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/retaind/retaind/memory"
)

// A message is events of one bank and document that are published together.
type message []*event

// bankName has what a subject or a path must escape, in some.
func bankName(i int) string {
	return fmt.Sprintf([]string{"bank-%d", "team/%d", "app.%d", "仓库 %d"}[i%4], i)
}

// greedy is the bank that is sent more than its budget pays for.
const greedy = "greedy"

// compose numbers a message's events, which must then be published.
func (c *cluster) compose(bank, document string, natures ...nature) (m message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range natures {
		e := &event{number: len(c.events), bank: bank, document: document, nature: n}
		c.events, m = append(c.events, e), append(m, e)
	}
	return m
}

// workload draws the messages of a run.
func (c *cluster) workload(random *rand.Rand, events, banks int) (messages []message) {
	odd := []nature{invalid, junk, garbled, banned, cursed, bitter}
	// A short run has enough of each oddity, and a long one is not all retries.
	rarity := min(max(events/30, 20), 200)
	for left, greed := events, min(events/2, 900); left > 0; {
		natures := make([]nature, min(left, 1+random.IntN(20)))
		bank := bankName(random.IntN(banks))
		if random.IntN(left) < greed {
			bank, greed = greedy, greed-len(natures)
		}
		for i := range natures {
			switch natures[i] = sound; {
			case bank == greedy: // a poison would have its large batches retried one by one, at length
			case random.IntN(rarity) == 0:
				natures[i], odd = odd[0], append(odd[1:], odd[0])
			case i > 0 && natures[i-1] == sound && random.IntN(50) == 0:
				natures[i] = twin
			}
		}
		messages = append(messages, c.compose(bank, []string{"", "diary", "chat"}[random.IntN(3)], natures...))
		left -= len(natures)
	}
	return messages
}

// publish sends a message until the broker acks it.
func (c *cluster) publish(m message) {
	items := make([]map[string]any, len(m))
	for i, e := range m {
		items[i] = map[string]any{"id": e.id(), "content": e.text()}
		if e.document != "" {
			items[i]["document_id"] = e.document
		}
		if e.nature == invalid {
			items[i]["timestamp"] = "some day"
		}
	}
	body, err := json.Marshal(map[string]any{"items": items})
	c.must(err)
	began, tries := time.Now(), 0
	c.retry("publish", 2*time.Second, func(ctx context.Context) error {
		tries++
		_, err := c.js.Publish(ctx, "retain."+memory.EncodeBank(m[0].bank), body)
		return err
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range m {
		e.sends, e.tries = append(e.sends, span{began, time.Now()}), e.tries+tries
	}
}
