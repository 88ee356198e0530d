package consumer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
)

// backgroundOf lists, for each extraction of the text, the background of its document.
func (p *puppet) backgroundOf(text string) (shown [][]string) {
	for _, prompt := range p.asked(memory.Extract) {
		if i := slices.IndexFunc(prompt.Chunks, func(c memory.Chunk) bool { return c.Text == text }); i >= 0 {
			texts := []string{}
			for _, turn := range prompt.Background {
				if turn.Document == prompt.Chunks[i].Document {
					texts = append(texts, turn.Text)
				}
			}
			shown = append(shown, texts)
		}
	}
	return shown
}

func TestAReplyIsExtractedBesideItsOwnQuestion(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	r.start()
	r.learn("ben", appending("trip", saying("Do you ski?")))
	r.learn("ana", appending("trip", saying("Have you been to Japan?")), appending("pets", saying("Do you have a dog?")), saying("Any allergies?"))
	r.learn("ana", fields{"items": []fields{
		appending("pets", saying("No, a cat.")), saying("Only pollen."), appending("trip", saying("Yes, last spring.")),
	}})
	r.same("the trip", p.backgroundOf("Yes, last spring."), [][]string{{"Have you been to Japan?"}})
	r.same("the pets", p.backgroundOf("No, a cat."), [][]string{{"Do you have a dog?"}})
	r.same("the turns with no document", p.backgroundOf("Only pollen."), [][]string{{"Any allergies?"}})
}

func TestABackfillHasBackgroundWhereItsCallsMeet(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Batch = 5
	p := r.usePuppet(nil)
	r.start()
	turns := numbered("Locker", 12)
	r.learn("ana", appending("chat", chat(turns...)))
	r.same("the second call", p.backgroundOf(turns[5]), [][]string{turns[1:5]})
	r.same("the third call", p.backgroundOf(turns[10]), [][]string{turns[6:10]})
}

func TestBackgroundHoldsNothingThatFailedAndIsLeftOffALastAttempt(t *testing.T) {
	r := newAuditedRig(t)
	failures := map[string]int{"I failed once.": 1, bad: 2, "I failed too.": 1}
	p := r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		if p.Task == memory.Extract && failures[p.Chunks[0].Text] > 0 {
			failures[p.Chunks[0].Text]--
			a.Facts = []memory.Fact{{Text: "Nobody said this.", Sources: []int64{-1}}}
		}
		return nil
	})
	r.start()
	r.learn("ana", saying("I like tea."), saying("I failed once."), saying(bad), saying("I failed too."))
	r.same("the two attempts", p.backgroundOf("I failed too."), [][]string{{"I like tea."}, {}})
}

func TestAnEventIsNotGivenUpForARefusalOfItsBackground(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	r.learn("ana", saying("I like tea."))
	r.sim.Set(sim.Config{Fault: sim.Refused, Count: 1})
	r.learn("ana", saying("I own a bike."))
	r.remembered(2)
}

func TestBackgroundCarriesNoTextUnderATagThatItLacks(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	r.start()
	tagged := func(content string, tags ...string) fields { return fields{"content": content, "tags": tags} }
	r.learn("ana", tagged("I have asthma.", "private"), tagged("I am away today.", "work", "diary"), tagged("I go to the clinic.", "work"))
	r.same("the background", p.backgroundOf("I go to the clinic."), [][]string{{"I am away today."}})
}

func TestEveryStageIsToldTheSpeakersOwnTimeOfDay(t *testing.T) {
	const said = "2026-04-10T01:00:00+08:00"
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	r.start()
	r.learn("ana", fields{"content": "I like tea.", "timestamp": said}, saying("I own a bike."))
	consolidations := p.asked(memory.Consolidate)
	for what, at := range map[string]time.Time{
		"the chunk": p.asked(memory.Extract)[0].Chunks[0].Time, "the background": p.asked(memory.Extract)[1].Background[0].Time,
		"the fact": consolidations[0].Facts[0].StatedAt, "the observation": consolidations[1].Observations[0].StatedAt,
	} {
		r.same(what, at.Format(time.RFC3339), said)
	}
}

func TestAFactWithNoDateDoesNotMoveADatedObservation(t *testing.T) {
	trip := time.Date(2024, 3, 5, 0, 0, 0, 0, time.UTC)
	r := newAuditedRig(t)
	r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		switch {
		case p.Task == memory.Extract && p.Chunks[0].Text == "I went to Kyoto.":
			a.Facts[0].Time = trip
		case p.Task == memory.Consolidate && len(p.Observations) > 0:
			a.Changes = []memory.Change{{
				Action: memory.Update, Text: "I loved my trip to Kyoto.", Facts: []int64{p.Facts[0].ID}, Observations: []int64{p.Observations[0].ID},
			}}
		}
		return nil
	})
	r.start()
	r.learn("ana", saying("I went to Kyoto."), saying("I loved that trip."))
	r.same("the time", r.observation("ana", "I loved my trip to Kyoto.").Time.UTC(), trip)
}
