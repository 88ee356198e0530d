package consumer_test

import (
	"fmt"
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
