package consumer_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/files"
)

// runFiles retains records at a time of their own, each as a file. It returns the
// texts that the bank then holds, and the warnings that were given.
func (r *rig) runFiles(bank string, at time.Time, paths ...fields) (texts []string, warnings string) {
	r.t.Helper()
	options := files.Options{Bank: bank, Namer: files.NewNamer(), Notice: func(text string) { warnings += text }}
	for _, file := range paths {
		for m, err := range files.Read(strings.NewReader(file.String()), "a.json", options) {
			r.check(err)
			var event fields
			r.check(json.Unmarshal(m.Body, &event))
			at = at.Add(time.Millisecond)
			r.handIn(delivery(bank, at, event))
		}
	}
	return r.column(`SELECT text FROM chunks c JOIN events e ON e.id = c.event WHERE bank = $1`, bank), warnings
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
			file, texts = append(file, appending("d", chat(fmt.Sprint("This is turn ", i)))), append(texts, fmt.Sprint("This is turn ", i))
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

func TestAFileLeavesTheSameMemoryOnASecondRun(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for seed := range uint64(60) {
		file, want := randomFile(rand.New(rand.NewPCG(seed, 0)))
		for run := range 2 { // The dedup window passes in between.
			got, warnings := r.runFiles(fmt.Sprint(seed), time.Now().AddDate(0, 0, 2*run), file...)
			if run > 0 && strings.Contains(warnings, "would come back") { // Erased turns come back, and nothing else may change.
				got = slices.DeleteFunc(got, func(text string) bool { return strings.Contains(text, "turn") && !slices.Contains(want, text) })
			}
			r.sameSet(fmt.Sprint("run ", run, " of ", file), got, want)
		}
	}
}

func TestAFileRunAgainKeepsWhatOthersSentSinceOrWarns(t *testing.T) {
	r := newRig(t)
	r.prepare()
	safe := 0
	for seed := range uint64(60) {
		bank := fmt.Sprint(seed)
		file, want := randomFile(rand.New(rand.NewPCG(seed, 1)))
		file = append(file, appending("d", fields{"id": "own", "content": "I like figs."}))
		if _, warnings := r.runFiles(bank, time.Now(), file...); strings.Contains(warnings, "don't retain it twice") {
			continue
		}
		safe++
		r.handIn(delivery(bank, time.Now().Add(time.Hour), appending("d", saying("I like rum."))))
		got, _ := r.runFiles(bank, time.Now().AddDate(0, 0, 2), file...)
		r.sameSet(fmt.Sprint(file), got, append(want, likes("figs", "rum")...))
	}
	if safe < 20 {
		t.Errorf("only %d of 60 files may be retained twice", safe)
	}
}

func TestAFileKeepsItsAppendsWhenItsVersionIsEdited(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for _, form := range []string{"conversation", "list", "named"} {
		for _, id := range []string{"", "same"} {
			for run, things := range [][]string{{"jam"}, {"jam", "tea"}} {
				got, _ := r.runFiles(form+id, time.Now().AddDate(0, 0, 2*run), version(form, id, things...), appending("d", saying("I like rum.")))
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
			got, _ := r.runFiles(form, time.Now().AddDate(0, 0, 2*run), file...)
			r.sameSet(form, got, likes("jam"))
		}
	}
}

func TestAFileRunAgainLeavesTheNewerVersionOfAnotherPublisher(t *testing.T) {
	r := newRig(t)
	r.prepare()
	file := []fields{appending("d", chat("I like jam.")), version("content", "summary", "tea")}
	r.runFiles("ana", time.Now(), file...)
	r.handIn(delivery("ana", time.Now().Add(time.Hour), version("content", "live", "rum")))
	got, warnings := r.runFiles("ana", time.Now().Add(2*time.Hour), file...)
	r.sameSet("the texts, with the turn that comes back", got, likes("jam", "rum"))
	r.same("the warning", strings.Contains(warnings, "would come back"), true)
}

func TestAFileEndsWithItsLastSnapshotWhenAnEarlierOneIsEdited(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for run, thing := range []string{"jam", "figs"} {
		got, _ := r.runFiles("ana", time.Now().AddDate(0, 0, run), version("conversation", "c", thing), version("conversation", "c", "tea"))
		r.sameSet("the texts", got, likes("tea"))
	}
}
