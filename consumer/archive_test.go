package consumer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func (r *rig) export(w *consumer.Worker, bank string) string {
	r.t.Helper()
	var file strings.Builder
	r.check(w.Export(r.t.Context(), bank, &file))
	return file.String()
}

func importing(ctx context.Context, w *consumer.Worker, bank, file string) (memory.Imported, error) {
	return w.Import(ctx, bank, strings.NewReader(file), consumer.ImportOptions{Limits: true})
}

// renumbered is a file's records, with each generated number replaced by its place among them.
func renumbered(t *testing.T, file string) (records []any) {
	t.Helper()
	places := map[float64]int{}
	var walk func(field string, value any) any
	walk = func(field string, value any) any {
		switch v := value.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(v)) {
				v[name] = walk(name, v[name])
			}
		case []any:
			for i := range v {
				v[i] = walk(field, v[i])
			}
		case float64:
			if slices.Contains([]string{"number", "chunks", "facts", "observations", "superseded_by"}, field) {
				if places[v] == 0 {
					places[v] = len(places) + 1
				}
				return places[v]
			}
		}
		return value
	}
	for line := range strings.Lines(file) {
		var record any
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		records = append(records, walk("", record))
	}
	return records
}

// history is sent to a bank, and sent again after its import.
var history = []fields{
	{"id": "home", "content": "I live in Paris.", "timestamp": "2026-01-01T09:00:00+05:30", "tags": "a", "metadata": json.RawMessage(`{"z": 1, "a": "<\\u0000>"}`)},
	{"id": "again", "content": "I live in Paris.", "timestamp": "2026-01-01T09:00:00+05:30"},
	{"content": "I live in Rome.", "timestamp": "2026-03-01T09:00:00-08:00", "role": "", "context": "the 'move'"},
	saying("I like figs. My password is hunter2."),
	chat("I own a kite.", "I own a quokka.", "I own a wombat. I own a bike.", "I work at Acne."),
	replacing("notes", fields{"id": "v1", "items": []fields{saying("I like rain.")}}),
	replacing("notes", fields{"id": "v2", "items": []fields{saying("I like snow.")}}),
	saying("I keep a ferret."),
}

func TestABankComesOutOfAnImportAsItWentIn(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(func(p memory.Prompt, _ *memory.Answer) error {
		if strings.Contains(fmt.Sprint(p.Chunks), "ferret") {
			return &policy.Failure{Class: policy.Refused}
		}
		return nil
	})
	w := r.start()
	r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?"))
	long, _ := essay("kites", "boats")
	r.learn("ana", append(history, saying(long), fields{"content": "Bad.", "timestamp": "soon"})...)
	deleting["event"](r, w, "ana", "I own a quokka.")
	deleting["fact"](r, w, "ana", "I own a wombat.")
	r.check(w.CorrectFact(t.Context(), "ana", r.factID("ana", "I work at Acne."), "I work at Acme."))
	r.exec(`INSERT INTO settings VALUES ('ana', 'bank', 9000000, 3, '0', 'Be brief.', '{"home": "Where do I live?"}', '87600 hours', false)`)
	r.settle()
	r.exec(`UPDATE observations SET withheld_at = now(), withheld_cause = 'refused' WHERE text = 'I own a kite.';
		UPDATE mental_models SET from_template = true`)
	settled := r.export(w.Worker, "ana")
	var pending string
	r.duringCall(p, memory.Extract, func() { must(w.Rebuild(t.Context(), "ana"))(t) }, func() { pending = r.export(w.Worker, "ana") })
	for _, want := range []string{"09:00:00+05:30", `"superseded_by"`, `"gave_up_at"`, `"withheld_at"`, `"fact_key"`, `"from_template"`, `"rejection"`, `"deletion"`, `"cutoff"`, `"version"`, `"87600h0m0s"`} {
		r.same("the file has "+want, strings.Contains(settled, want), true)
	}

	for name, file := range map[string]string{"settled": settled, "pending": pending} {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			p := r.usePuppet(nil)
			r.prepare()
			idle := must(consumer.New(r.config))(t)
			r.same("a repeat", must(importing(t.Context(), idle, "ana", file))(t).Repeated, false)
			r.same("a repeat", must(importing(t.Context(), idle, "ana", file))(t).Repeated, true)
			r.same("the second export", renumbered(t, r.export(idle, "ana")), renumbered(t, file))
			r.audit()

			must(importing(t.Context(), idle, "bob", file))(t)
			r.start()
			r.rebuilt()
			before := len(p.asked(memory.Extract))
			if name == "settled" {
				r.same("the calls", before+len(p.asked(memory.Consolidate))+len(p.asked(memory.Refresh)), 0)
			}
			r.same("it is recalled under another name", strings.Contains(r.recalls("bob", "Acme"), "observation I work at Acme."), true)
			r.send("bob", history...)
			r.settle()
			r.same("the calls for the history that was resent", len(p.asked(memory.Extract)), before)
			r.leavesNoTrace("quokka", "wombat")
		})
	}
}

func TestABrokenFileNamesItsLineAndLeavesNothing(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	r.learn("ana", fields{"id": "x", "content": "I like tea."}, fields{"id": "y", "content": "I own a bike."})
	file := r.export(w.Worker, "ana")
	lines := slices.Collect(strings.Lines(file)) // the header, the bank, two events, two facts, two observations, the end
	edit := func(line int, old, with string) string {
		edited := slices.Clone(lines)
		edited[line-1] = strings.Replace(edited[line-1], old, with, 1)
		return strings.Join(edited, "")
	}
	for want, broken := range map[string]string{
		"line 1: the file stops":           "",
		"line 1: a file from":              `{"content": "I like tea."}`,
		"line 1: the file has version 2":   edit(1, `"version":1`, `"version":2`),
		"line 3: its mental_models has":    edit(3, lines[2], `{"type": "settings", "level": "bank", "mental_models": [1]}`+"\n"),
		"line 3: it is not a JSON":         edit(3, "}\n", "\n"),
		"line 3: it is not UTF-8":          edit(3, "tea", "t\xe9"),
		"line 3: it holds a NUL":           edit(3, "tea", `\u0000`),
		"line 3: its content has the":      edit(3, `"I like tea."`, "7"),
		"line 3: unknown field":            edit(3, `"content"`, `"contents"`),
		"line 4: an earlier line holds":    edit(4, `"id":"y"`, `"id":"x"`),
		"line 5: it cites chunk 999":       edit(5, `"chunks":[`, `"chunks":[999,`),
		"line 6: its type":                 edit(6, `"fact"`, `"fiction"`),
		"line 7: it cites observation 999": edit(7, `"facts"`, `"superseded_by":999,"facts"`),
		"line 8: the file should have 8":   edit(8, lines[7], ""),
		"line 9: the file stops":           edit(9, lines[8], ""),
		"line 10: it comes after the end":  file + file,
	} {
		if _, err := importing(t.Context(), w.Worker, "bob", broken); !errors.Is(err, persistence.ErrBadFile) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	r.same("the banks", r.column(`SELECT bank FROM banks`), []string{"ana"})
	must(importing(t.Context(), w.Worker, "bob", "\uFEFF"+strings.ReplaceAll(file, "\n", "\r\n")+"\r\n"))(t)
	r.believes("bob", "I like tea.", "I own a bike.")
}

func TestAnImportNeitherMixesBanksNorUndoesADeletion(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	r.learn("ana", chat("I like tea.", "I own a quokka."))
	r.learn("bob", saying("I like jam."))
	file := r.export(w.Worker, "ana")
	if _, err := importing(t.Context(), w.Worker, "bob", file); !errors.Is(err, persistence.ErrNotEmpty) {
		t.Errorf("an import into another's bank: %v", err)
	}
	deleting["event"](r, w, "ana", "I own a quokka.")
	r.same("a repeat", must(importing(t.Context(), w.Worker, "ana", file))(t).Repeated, true)
	r.leavesNoTrace("quokka")

	r.forget(w, "ana", "")
	must(importing(t.Context(), w.Worker, "ana", file))(t)
	r.believes("ana", "I like tea.", "I own a quokka.")
}

func TestAnImportSetsLimitsOnlyIfItsCallerMay(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	r.learn("ana", saidAgo(48*time.Hour, "I like a quokka."))
	r.exec(`INSERT INTO settings (owner, level, daily_tokens, max_in_flight, paused, instructions)
		VALUES ('ana', 'bank', 0, 50, false, 'Be brief.'), ('bob', 'bank', 10, NULL, true, NULL)`)
	r.keepFor("bank", "bob", time.Hour)
	imported := must(w.Import(t.Context(), "bob", strings.NewReader(r.export(w.Worker, "ana")), consumer.ImportOptions{}))(t)
	r.same("what is skipped", imported.Skipped, []string{"daily_tokens", "max_in_flight", "paused"})
	r.same("the settings", r.column(`SELECT (daily_tokens, max_in_flight, paused, instructions)::text FROM settings WHERE owner = 'bob'`), []string{`(10,,t,"Be brief.")`})
	testenv.Eventually(t, "what was imported expires", func() bool { return r.number(`SELECT count(*) FROM events WHERE bank = 'bob'`) == 0 })
}

func TestATenantsExportHoldsItsBanksAndNoOthers(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	for bank, thing := range map[string]string{"acme.": "hat", "acme.ana": "bike", "acme.bob": "kite", "acme": "quokka", "acme2.ana": "quokka", "acme/": "quokka"} {
		r.send(bank, saying("I own a "+thing+"."))
	}
	r.exec(`INSERT INTO settings (owner, level, instructions) VALUES ('acme', 'tenant', 'Be brief.'), ('acme', 'bank', 'quokka')`)
	r.settle()
	var file strings.Builder
	r.check(w.ExportTenant(t.Context(), "acme", &file))
	for text, want := range map[string]bool{"hat": true, "bike": true, "kite": true, "Be brief.": true, "quokka": false} {
		r.same("the file has "+text, strings.Contains(file.String(), text), want)
	}
	r.forget(w, "acme.ana", "")
	must(importing(t.Context(), w.Worker, "acme.ana", file.String()))(t)
	r.believes("acme.ana", "I own a bike.")
	if _, err := importing(t.Context(), w.Worker, "acme.eve", file.String()); !errors.Is(err, persistence.ErrBadFile) {
		t.Errorf("an import of a bank that the file lacks: %v", err)
	}
}

func TestVectorsAreImportedIfTheyAreOfTheSameModel(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	r.learn("ana", saying("I like tea."))
	r.exec(`UPDATE installation SET embed_model = 'small', embed_dimensions = 2;
		INSERT INTO embeddings SELECT id, bank, true, '{0.1,-2}'::real[] FROM facts UNION SELECT id, bank, false, '{1e-9,3}' FROM observations`)
	file := r.export(w.Worker, "ana")
	writer := r.store.Writer(persistence.Rules{Policy: quick(), Embeddings: true})
	for bank, want := range map[string][]string{"small": {"{0.1,-2}", "{1e-09,3}"}, "large": {"embed", "embed"}} {
		_, _, err := writer.Import(t.Context(), bank, strings.NewReader(strings.Replace(file, "small", bank, 1)), false)
		r.check(err)
		r.sameSet("the vectors and tasks", r.column(`SELECT vector::text FROM embeddings WHERE bank = $1 UNION ALL SELECT kind FROM tasks WHERE bank = $1`, bank), want)
	}
}
