package main

import (
	"slices"
	"testing"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
)

func TestAReplyCountsAsLostUnlessItsCallShowsItsQuestion(t *testing.T) {
	t.Parallel()
	turn := func(bank, role, text string) message {
		return message{bank: bank, body: []byte(`{"role":"` + role + `","content":"` + text + `"}`)}
	}
	c := readChats([]message{
		turn("ana", "user", "Hi."), turn("ana", "assistant", "Hello. Been to Japan? It is lovely."),
		turn("ben", "user", "Hey."), turn("ana", "user", "Yes."),
	})
	if want := []reply{{"Been to Japan?", "Yes."}}; !slices.Equal(c.replies, want) || len(c.steps) != 2 || len(c.steps[0]) != 3 {
		t.Fatalf("got %+v", c)
	}
	asking, answering := []memory.Chunk{{Text: "Been to Japan? It is lovely."}}, []memory.Chunk{{Text: "Yes."}}
	apart := []sim.Call{{Prompt: memory.Prompt{Chunks: asking}}, {Prompt: memory.Prompt{Chunks: answering}}}
	together := []sim.Call{{Prompt: memory.Prompt{Background: asking, Chunks: answering}}}
	if a, b := withoutQuestion(c.replies, apart), withoutQuestion(c.replies, together); a != 1 || b != 0 {
		t.Errorf("%d are lost when apart, and %d when together", a, b)
	}
}
