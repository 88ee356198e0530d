package consumer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/persistence"
)

func TestAVersionWithAnIDConflictLeavesTheOldOne(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	part := func(id, text string) fields { return fields{"id": id, "content": text} }
	for i, parts := range [][]fields{
		{part("new", "I live in Oslo."), part("taken", "I like rum.")},
		{part("twice", "I live in Oslo."), part("twice", "I like rum.")},
	} {
		for _, form := range []string{"messages", "items"} {
			bank := fmt.Sprint(form, i)
			r.learn(bank, appending("other", part("taken", "I like tea.")), replacing("d", saying("I live in Rome.")), replacing("d", fields{form: parts}))
			r.hasFacts(bank, "I like tea.", "I live in Rome.")
			r.sameSet("the rejected parts", r.column(`SELECT convert_from(body, 'UTF8') FROM rejections WHERE bank = $1 AND cause = 'id_conflict'`, bank),
				[]string{parts[0].String(), parts[1].String()})
		}
	}
}

func TestWhatIsSaidAgainAfterAReplaceSurvivesItInAnyOrderOfArrival(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	for form, event := range map[string]fields{
		"event":      saying("I like tea."),
		"dated":      {"content": "I like tea.", "timestamp": "2026-05-30"},
		"turn":       chat("I like tea."),
		"turnWithID": {"messages": []fields{{"id": "1", "content": "I like tea."}}},
	} {
		for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			bank, at := fmt.Sprint(form, order), time.Now()
			published := []persistence.Delivery{
				delivery(bank, at, appending("d", event)),
				delivery(bank, at.Add(time.Second), replacing("d", saying("I like jam."))),
				delivery(bank, at.Add(2*time.Second), appending("d", event)),
			}
			for _, i := range order {
				r.handIn(published[i])
			}
			r.settle()
			r.hasFacts(bank, "I like tea.", "I like jam.")
			r.handIn(delivery(bank, at.Add(3*time.Second), replacing("d", saying("I like figs."))))
			r.settle()
			r.hasFacts(bank, "I like figs.")
		}
	}
}

func TestATurnThatIsResentIsKeptOnlyByWhatWasPublishedLast(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	tea, jam := fields{"id": "1", "content": "I like tea."}, fields{"id": "2", "content": "I like jam."}
	in := func(form string, parts ...fields) fields { return fields{form: parts} }
	for bank, c := range map[string]struct {
		published []fields
		arrival   []int
		want      []string
	}{
		"two late replaces": {
			[]fields{appending("d", in("messages", tea)), replacing("d", in("messages", tea)), replacing("d", saying("I like figs.")), appending("d", in("messages", tea))},
			[]int{0, 3, 1, 2}, []string{"I like tea.", "I like figs."},
		},
		"a shorter list": {
			[]fields{replacing("d", in("messages", tea, jam)), appending("d", in("messages", tea, jam)), replacing("d", in("items", tea))},
			[]int{0, 1, 2}, []string{"I like tea."},
		},
	} {
		at := time.Now()
		for _, i := range c.arrival {
			r.handIn(delivery(bank, at.Add(time.Duration(i)*time.Second), c.published[i]))
			r.settle()
		}
		r.hasFacts(bank, c.want...)
	}
}

func TestAListThatIsSentAgainErasesNothing(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	tea, jam := saying("I like tea."), fields{"id": "j", "content": "I like jam."}
	list := replacing("d", fields{"items": []fields{jam, {"id": "f", "content": "I like figs."}}})
	published := []fields{appending("d", tea), list, appending("d", tea), appending("d", jam), appending("d", saying("I like rum.")), list}
	for _, order := range [][]int{{0, 1, 2, 3, 4, 5}, {0, 2, 1, 3, 4, 5}, {0, 3, 1, 2, 4, 5}, {4, 3, 2, 1, 0, 5}} {
		bank, at := fmt.Sprint(order), time.Now()
		for _, i := range order {
			r.handIn(delivery(bank, at.Add(time.Duration(i)*time.Second), published[i]))
		}
		r.settle()
		r.hasFacts(bank, "I like tea.", "I like jam.", "I like figs.", "I like rum.")
	}
}

// versionForms are the ways to write a version that likes some things.
var versionForms = map[string]func(things ...string) fields{
	"content":      func(things ...string) fields { return saying(strings.Join(likes(things...), " ")) },
	"conversation": func(things ...string) fields { return fields{"messages": likes(things...)} },
	"list":         func(things ...string) fields { return fields{"items": likes(things...)} },
	"named": func(things ...string) fields {
		var items []fields
		for i, text := range likes(things...) {
			items = append(items, fields{"id": things[i], "content": text})
		}
		return fields{"items": items}
	},
}

func likes(things ...string) (sentences []string) {
	for _, thing := range things {
		sentences = append(sentences, "I like "+thing+".")
	}
	return sentences
}

func version(form, id string, things ...string) fields {
	v := replacing("d", versionForms[form](things...))
	v["id"] = id
	return v
}

func TestAnOldVersionThatIsSentAgainUnderItsIDChangesNothing(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	for form := range versionForms {
		v1, v2 := version(form, "v1", "jam", "figs"), version(form, "v2", "jam", "tea")
		published := []fields{v1, v2, appending("d", fields{"id": "r", "content": "I like rum."}), v1, v2, v1}
		var bank string
		for _, order := range [][]int{{0, 1, 2, 3, 4, 5}, {2, 1, 0, 3, 4, 5}} {
			bank = fmt.Sprint(form, order)
			at := time.Now().Add(-time.Minute)
			for _, i := range order {
				r.handIn(delivery(bank, at.Add(time.Duration(i)*time.Second), published[i]))
			}
			r.settle()
			r.hasFacts(bank, likes("jam", "tea", "rum")...)
		}
		for _, document := range []string{"d", ""} {
			r.forget(w, bank, document)
			r.learn(bank, v1)
			r.hasFacts(bank, likes("jam", "figs")...)
		}
	}
}

func TestVersionsWithOneIDOrNoneMayGoBack(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	for _, form := range []string{"conversation", "named"} {
		for _, id := range []string{"", "same"} {
			r.learn(form+id, appending("d", versionForms[form]("jam", "figs")))
			for _, things := range [][]string{{"jam"}, {"tea"}, {"jam"}, {"jam", "tea"}, {"jam"}} {
				r.learn(form+id, version(form, id, things...))
				r.hasFacts(form+id, likes(things...)...)
			}
		}
	}
}

func TestAnItemThatWasEditedSinceIsNoConflictInAnOldVersion(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	list := func(id, text string) fields {
		return replacing("d", fields{"id": id, "items": []fields{{"id": "drink", "content": text}}})
	}
	r.learn("ana", list("v1", "I like tea."), list("v2", "I like rum."), list("v1", "I like tea."))
	r.hasFacts("ana", "I like rum.")
	r.same("the rejections", r.status("ana").Events.Rejected, int64(0))
}
