package main

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// A message is one event, as a publisher sends it.
type message struct {
	bank, id string
	body     []byte
}

// A load is some events, dealt to some banks in turn.
type load struct {
	// prefix starts the name of each bank. first numbers the first event.
	prefix               string
	first, events, banks int
}

func spread(events, banks int) load { return load{prefix: "user", events: events, banks: banks} }

func (l load) String() string {
	if l.banks == 1 {
		return fmt.Sprintf("%d events in one bank", l.events)
	}
	return fmt.Sprintf("%d events over %d banks", l.events, l.banks)
}

func (l load) bank(i int) string { return l.prefix + "-" + strconv.Itoa(i%l.banks) }

var epoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// messages yields the same events every time.
func (l load) messages() iter.Seq[message] {
	return func(yield func(message) bool) {
		w := newWriter(uint64(l.first))
		for i := l.first; i < l.first+l.events; i++ {
			id := "event-" + strconv.Itoa(i)
			body := `{"id":"` + id + `","role":"user","name":"` + people[i%l.banks%len(people)] +
				`","timestamp":"` + epoch.Add(time.Duration(i)*time.Second).Format(time.RFC3339) + `","content":"` + w.content() + `"}`
			if !yield(message{l.bank(i), id, []byte(body)}) {
				return
			}
		}
	}
}

// asItems puts up to n events of a bank into each message, in the order in which those fill.
func asItems(events []message, n int) (messages []message) {
	var banks []string
	open := map[string][]message{}
	send := func(bank string) {
		var bodies [][]byte
		for _, event := range open[bank] {
			bodies = append(bodies, event.body)
		}
		if len(bodies) > 0 {
			messages = append(messages, message{bank, open[bank][0].id, fmt.Appendf(nil, `{"items":[%s]}`, bytes.Join(bodies, []byte(",")))})
		}
		open[bank] = nil
	}
	for _, event := range events {
		if _, known := open[event.bank]; !known {
			banks = append(banks, event.bank)
		}
		if open[event.bank] = append(open[event.bank], event); len(open[event.bank]) == n {
			send(event.bank)
		}
	}
	for _, bank := range banks {
		send(bank)
	}
	return messages
}

var (
	people = strings.Fields("Amara Bruno Chen Dalia Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Noor Olga Priya")
	cities = strings.Fields("Lisbon Osaka Nairobi Lima Oslo Denver Hanoi Perth Turin Quito")
	deeds  = strings.Fields("bought fixed ordered tried finished started borrowed planned recommended cancelled painted compared reviewed packed sold found")
	things = strings.Fields(`coffee project garden meeting book dinner trip budget report bicycle kitchen ticket recipe camera lesson
		invoice piano doctor laptop concert market train letter museum jacket contract workout flight podcast apartment
		birthday printer novel hotel deadline guitar vitamin server tomato passport workshop blanket insurance marathon`)
	shapes = []string{
		"I @ the # # for the # and the #.",
		"My # needs a # # before the # at the #.",
		"We @ a # with # and # after the # #.",
		"I prefer the # # because the # has more # than the #.",
		"The # from the # # was better than my # #.",
	}
)

const vocabulary = 20_000

// A writer makes sentences whose words follow Zipf's law, as a language's do.
type writer struct {
	*rand.Rand
	ranks *rand.Zipf
}

func newWriter(seed uint64) writer {
	random := rand.New(rand.NewPCG(1, seed))
	return writer{random, rand.NewZipf(random, 1.07, 2.7, vocabulary-1)}
}

// word is a real one if it is common, and otherwise made of syllables.
func (w writer) word() string {
	const consonants, vowels = "bdfgklmnprtvz", "aiou"
	rank := int(w.ranks.Uint64())
	if rank < len(things) {
		return things[rank]
	}
	var word []byte
	for ; rank > 0; rank /= len(consonants) * len(vowels) {
		word = append(word, consonants[rank%len(consonants)], vowels[rank/len(consonants)%len(vowels)])
	}
	return string(append(word, 'k'))
}

func (w writer) fill(shape string) string {
	var text strings.Builder
	for _, c := range shape {
		switch c {
		case '#':
			text.WriteString(w.word())
		case '@':
			text.WriteString(deeds[w.IntN(len(deeds))])
		default:
			text.WriteRune(c)
		}
	}
	return text.String()
}

func (w writer) sentence() string { return w.fill(shapes[w.IntN(len(shapes))]) }

func (w writer) question() string { return w.fill("What did I say about the # # and the #?") }

// content holds one fact on average. Some of them contradict earlier ones.
func (w writer) content() string {
	switch n := w.IntN(100); {
	case n < 4:
		return w.question()
	case n < 8:
		return w.sentence() + " " + w.sentence()
	case n < 11:
		return "I moved to " + cities[w.IntN(len(cities))] + w.fill(" for the # #.")
	default:
		return w.sentence()
	}
}
