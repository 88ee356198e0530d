package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
)

// exchangesPerWait is how many exchanges of a lively chat fall within one batch wait.
// With a wait of five minutes, that is one every 23 seconds.
const exchangesPerWait = 13

// A chatScene is one way to play the conversations.
type chatScene struct {
	name string
	wait time.Duration
	// A sparse chat goes on only once its last exchange is consolidated.
	sparse, mentalModel bool
	// maxCalls and maxTokens are the targets for an event, or 0 for none.
	maxCalls, maxTokens float64
}

var chatScenes = []chatScene{
	{name: "live", wait: 5 * time.Second, maxCalls: 0.12, maxTokens: 200},
	{name: "with a mental model", wait: 5 * time.Second, mentalModel: true, maxCalls: 0.15},
	{name: "sparse", wait: 200 * time.Millisecond, sparse: true},
}

func (b *bench) live(ctx context.Context, r *result) error {
	if b.data == "" {
		r.Work = needsData
		return nil
	}
	messages, events, err := readMessages(b.data, b.quick)
	if err != nil {
		return err
	}
	chats := readChats(messages)
	r.Work = fmt.Sprintf("%d events of %s, one exchange at a time in each of %d banks, through `retaind serve` and the simulator",
		events, filepath.Base(b.data), len(chats.banks))
	for range b.runs {
		for _, scene := range chatScenes {
			total, calls, err := b.chat(ctx, scene, chats)
			if err != nil {
				return fmt.Errorf("%s: %w", scene.name, err)
			}
			if f := r.add(scene.name+": calls an event", "", total.calls/float64(events)); scene.maxCalls > 0 {
				f.atMost(scene.maxCalls)
			}
			if f := r.add(scene.name+": prompt tokens an event", "", total.prompt/float64(events)); scene.maxTokens > 0 {
				f.atMost(scene.maxTokens)
			}
			r.add(scene.name+": of those, in extraction", "", total.extractionPrompt/float64(events))
			r.add(scene.name+": replies without their question", "", float64(withoutQuestion(chats.replies, calls))).atMost(0)
		}
	}
	r.note("A live chat has %d exchanges to a batch wait, and a sparse one has one. Nothing is flushed.", exchangesPerWait)
	r.note("%d turns are replies: they follow a turn that asks a question. Tokens are as the simulator counts them.", len(chats.replies))
	return nil
}

// chat plays a scene, and returns its bill and its calls.
func (b *bench) chat(ctx context.Context, scene chatScene, chats chats) (total bill, calls []sim.Call, err error) {
	simulator := sim.New(sim.Config{Record: true})
	provider := httptest.NewServer(simulator)
	defer provider.Close()
	settings := []string{"RETAIND_LLM_MODEL=sim", "RETAIND_LLM_BASE_URL=" + provider.URL + "/v1", "RETAIND_BATCH_WAIT=" + scene.wait.String()}
	err = b.withSite(ctx, func(ctx context.Context, s *site) error {
		// This instance only publishes, and is never run.
		in, err := s.newInstance(ctx, consumer.Config{Model: builtin.Model{}})
		if err != nil {
			return err
		}
		return s.withWorker(ctx, settings, func(process) (err error) {
			if err := in.play(ctx, scene, chats); err != nil {
				return err
			}
			total, err = in.finalBill(ctx, simulator)
			return err
		})
	})
	b.say("%s: %g calls", scene.name, total.calls)
	return total, simulator.Calls(), err
}

func (in *instance) play(ctx context.Context, scene chatScene, chats chats) error {
	if scene.mentalModel {
		for _, bank := range chats.banks {
			if err := in.DefineMentalModel(ctx, bank, "profile", "Who is the user, and what do they like?"); err != nil {
				return err
			}
		}
		if err := in.awaitIdle(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	for i, exchanges := range chats.steps {
		err := in.publish(ctx, slices.Values(exchanges))
		if err == nil && scene.sparse {
			err = in.awaitIdle(ctx)
		} else if err == nil {
			err = sleep(ctx, time.Until(began.Add(time.Duration(i+1)*scene.wait/exchangesPerWait)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// chats are conversations that run side by side, one in each bank.
type chats struct {
	banks []string
	// steps holds the first exchange of every bank, then the second, and so on.
	steps   [][]message
	replies []reply
}

// A reply is the start of a turn, with the last question of the turn before it.
type reply struct{ question, text string }

var askingSentence = regexp.MustCompile(`[^.!?。！？\n]+[?？]`)

// readChats groups messages into exchanges, each of which ends with the assistant's turn.
func readChats(messages []message) (c chats) {
	step, asked := map[string]int{}, map[string]string{}
	for _, m := range messages {
		if _, known := step[m.bank]; !known {
			c.banks, step[m.bank] = append(c.banks, m.bank), 0
		}
		if step[m.bank] == len(c.steps) {
			c.steps = append(c.steps, nil)
		}
		c.steps[step[m.bank]] = append(c.steps[step[m.bank]], m)
		var role string
		for _, e := range memory.Parse(memory.Message{Bank: memory.EncodeBank(m.bank), Body: m.body}).Events {
			text := memory.Readable(e.Content, true)
			if asked[m.bank] != "" && text != "" {
				c.replies = append(c.replies, reply{asked[m.bank], memory.Split(text)[0]})
			}
			role, asked[m.bank] = e.Role, ""
			for _, q := range askingSentence.FindAllString(text, -1) {
				asked[m.bank] = strings.TrimSpace(q)
			}
		}
		if role == "assistant" {
			step[m.bank]++
		}
	}
	return c
}

// withoutQuestion counts the replies that no call extracted beside their question.
func withoutQuestion(replies []reply, calls []sim.Call) (n int) {
	for _, r := range replies {
		if !slices.ContainsFunc(calls, func(c sim.Call) bool {
			return c.Shows(r.question) && slices.ContainsFunc(c.Prompt.Chunks, func(c memory.Chunk) bool { return c.Text == r.text })
		}) {
			n++
		}
	}
	return n
}
