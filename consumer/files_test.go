package consumer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/records"
)

// runFile retains a file at a time of its own, and returns the texts that the bank then holds.
func (r *rig) runFile(bank string, at time.Time, file ...fields) []string {
	r.t.Helper()
	for m, err := range records.Read(bytes.NewReader(must(json.Marshal(file))(r.t)), "a.json", records.Options{Bank: bank}) {
		r.check(err)
		var event fields
		r.check(json.Unmarshal(m.Body, &event))
		at = at.Add(time.Millisecond)
		r.handIn(delivery(bank, at, event))
	}
	return r.column(`SELECT text FROM chunks c JOIN events e ON e.id = c.event WHERE bank = $1`, bank)
}

// randomFile has versions of one document in any form, and appends. It leaves the given texts.
func randomFile(random *rand.Rand) (file []fields, texts []string) {
	forms, day := slices.Sorted(maps.Keys(versionForms)), 1
	for i := range 2 + random.IntN(5) {
		things := []string{"jam", fmt.Sprint("thing", i)}
		switch form := forms[random.IntN(len(forms))]; random.IntN(4) {
		case 0:
			file, texts = append(file, appending("d", saying(likes(things[1])[0]))), append(texts, likes(things[1])...)
		case 1:
			file, texts = append(file, appending("d", versionForms["conversation"](things[1]))), append(texts, likes(things[1])...)
		default:
			ids := []string{"", fmt.Sprint("v", i), form, form + "2"}
			if texts = likes(things...); form == "content" {
				ids, texts = ids[:2], []string{strings.Join(texts, " ")}
			}
			v := version(form, ids[random.IntN(len(ids))], things...)
			if day += random.IntN(2); random.IntN(2) == 0 {
				v["timestamp"] = fmt.Sprintf("2026-01-%02d", day)
			}
			file = append(file, v)
		}
	}
	return file, texts
}

func TestAFileLeavesTheSameMemoryHoweverOftenItIsRun(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for seed := range uint64(60) {
		file, want := randomFile(rand.New(rand.NewPCG(seed, 0)))
		for run := range 2 { // The dedup window passes in between.
			r.sameSet(fmt.Sprint("run ", run, " of ", file), r.runFile(fmt.Sprint(seed), time.Now().AddDate(0, 0, 2*run), file...), want)
		}
	}
}

func TestAFileKeepsItsAppendsWhenItsVersionIsEdited(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for _, form := range []string{"conversation", "list", "named"} {
		for _, id := range []string{"", "same"} {
			for run, things := range [][]string{{"jam"}, {"jam", "tea"}} {
				got := r.runFile(form+id, time.Now().AddDate(0, 0, 2*run), version(form, id, things...), appending("d", saying("I like rum.")))
				r.sameSet(form+id, got, append(likes(things...), "I like rum."))
			}
		}
	}
}

func TestAFileMayGoBackToAnEarlierVersionOfTheSameDay(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for form := range versionForms {
		file := []fields{version(form, "", "jam"), version(form, "", "tea"), version(form, "", "jam")}
		for _, v := range file {
			v["timestamp"] = "2026-01-01"
		}
		for run := range 2 {
			r.sameSet(form, r.runFile(form, time.Now().AddDate(0, 0, 2*run), file...), likes("jam"))
		}
	}
}
