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

var tenants = []string{"app", "shop"}

// bankName has a tenant, or what a subject or a path must escape, in some.
func bankName(i int) string {
	return fmt.Sprintf([]string{"bank-%d", "team/%d", "app.%d", "仓库 %d", "shop.%d"}[i%5], i)
}

// storyBanks are sent only events that merge or supersede. So they stay small enough
// for a prompt to show them whole, and what they must end up with is known.
func storyBanks(banks int) []string {
	names := make([]string, 1+banks/12)
	for i := range names {
		names[i] = fmt.Sprint("app.story-", i)
	}
	return names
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
func (c *cluster) workload(random *rand.Rand, s size) (messages []message) {
	events, stories := s.events, storyBanks(s.banks)
	odd := []nature{invalid, junk, garbled, banned, cursed, bitter}
	// A run has some of each oddity, and no more: each has its whole batch retried one by one.
	rarity := max(events/30, 20)
	for left, greed := events, min(events/2, 900); left > 0; {
		natures := make([]nature, min(left, 1+random.IntN(s.perMessage)))
		bank, story := bankName(random.IntN(s.banks)), false
		if random.IntN(left) < greed {
			bank, greed = greedy, greed-len(natures)
		} else if story = random.IntN(4) == 0; story {
			bank, natures = stories[random.IntN(len(stories))], natures[:1+len(natures)/4]
		}
		for i := range natures {
			switch natures[i] = sound; {
			case story:
				natures[i] = []nature{moved, stacked}[random.IntN(2)]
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
		} else if e.nature.related() {
			items[i]["timestamp"] = statedAt(e.number)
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
