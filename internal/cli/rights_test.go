package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestAnOperatorCorrectsMovesAndDeletesFromTheTerminal(t *testing.T) {
	rig := startOperated(t)
	rig.Retain("acme.ana", `{"items": [{"id": "..", "content": "I like tea."}, {"content": "I own a bike."}, {"content": "I live in Rome."}]}`)
	rig.Settle()
	file := filepath.Join(t.TempDir(), "acme.jsonl")
	if err := os.WriteFile(file, []byte(operate(t, "I like tea.", "export", "--tenant", "acme", "--bank", "ana")), 0o600); err != nil {
		t.Fatal(err)
	}
	operate(t, `"tenant":"acme"`, "export", "--tenant", "acme")
	operate(t, "error: say what to export", "export")
	for bank, empty := range map[string]bool{"acme.ana": false, "acme.anna": true} {
		var warning strings.Builder
		root := newRootCommand()
		root.SetArgs([]string{"export", "--bank", bank})
		root.SetOut(io.Discard)
		root.SetErr(&warning)
		if err := root.ExecuteContext(t.Context()); err != nil || strings.Contains(warning.String(), "holds no events") != empty {
			t.Errorf("exporting %s: %v, with the warning %q", bank, err, &warning)
		}
	}
	operate(t, "Imported 3 events, 3 facts, 3 observations and 0 mental models.", "import", "--bank", "bob", file)
	operate(t, "nothing was changed", "import", "--bank", "bob", file)
	operate(t, "error: nothing was imported: line 1", "import", "--bank", "cy", "-")
	operate(t, "is a directory", "import", "--bank", "cy", filepath.Dir(file))

	id := func(sort, query string) string {
		var found struct{ Items []memory.Recalled }
		if err := json.Unmarshal([]byte(operate(t, query, "recall", "--bank", "bob", "--json", "--types", sort, query)), &found); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(found.Items[slices.IndexFunc(found.Items, func(r memory.Recalled) bool { return r.Type == sort })].ID)
	}
	operate(t, "now reads: I live in Porto.", "correct", "--bank", "bob", "--fact", id("fact", "Rome"), "I live in", "Porto.")
	operate(t, "error: name the fact", "correct", "--bank", "bob", "I live in Porto.")
	rig.Settle()
	operate(t, "reads 2 events again", "rebuild", "bob", "--dry-run")

	operate(t, "error: --event is empty", "forget", "--bank", "bob", "--event", "")
	operate(t, "error: give only one of", "forget", "--bank", "bob", "--event", "x", "--fact", "1")
	operate(t, "error: --all forgets a whole tenant", "forget", "--tenant", "acme", "--all", "--fact", "1")
	operate(t, "error: the bank has no event", "forget", "--bank", "bob", "--event", "x")
	operate(t, "1 event, 1 fact, 1 observation", "forget", "--bank", "bob", "--event", "..")
	operate(t, "0 events, 1 fact, 1 observation", "forget", "--bank", "bob", "--fact", id("fact", "Porto"))
	operate(t, "0 events, 1 fact, 1 observation", "forget", "--bank", "bob", "--observation", id("observation", "bike"))
	operate(t, "Started.", "rebuild", "--bank", "acme.ana")
}

func TestATenantIsImportedWithItsSettingsOnlyFromAWholeFile(t *testing.T) {
	rig := startOperated(t)
	rig.Retain("acme.ana", `{"content": "I like tea."}`)
	rig.Retain("acme.bob", `{"content": "I own a bike."}`)
	rig.Settle()
	operate(t, "Be brief.", "settings", "set", "--tenant", "acme", "instructions=Be brief.", "batch_wait=90s", "keep_for=30d", "daily_tokens=5000000")
	export := strings.ReplaceAll(operate(t, "I like tea.", "export", "--tenant", "acme"), `"acme`, `"globex`)
	importing := func(want, content string) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "globex.jsonl")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		operate(t, want, "import", "--tenant", "globex", file)
	}
	lines := strings.SplitAfter(export, "\n")
	importing("error: nothing was imported: the file stops before", strings.Join(lines[:len(lines)-2], ""))
	importing("lines before its end", strings.Join(slices.Delete(slices.Clone(lines), 3, 4), ""))
	importing("it comes after the end", export+export)
	importing("line 1: the file is not from", strings.Replace(export, "globex", "acme", 1))
	importing("the file has version 9", strings.Replace(export, `"version":1`, `"version":9`, 1))
	importing("its bank is not one of the tenant's", strings.Replace(export, "globex.bob", "acme.eve", 1))
	operate(t, "error: a tenant's export is read twice", "import", "--tenant", "globex", "-")
	operate(t, "error: a tenant's export is read twice", "import", "--tenant", "globex", os.DevNull)

	bad := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "bike") })
	importing(fmt.Sprintf("error: stopped after 1 of 2 banks. For the bank globex.bob, nothing was imported: line %d:", bad+1),
		strings.Replace(export, lines[bad], `{"type":"mystery"}`+"\n", 1))
	importing("Imported 1 event, 1 fact, 1 observation", "\uFEFF"+strings.ReplaceAll(export, "\n", "\r\n\r\n"))
	importing("nothing was changed", strings.Replace(export, "Be brief.", "An older wish.", 1))
	operate(t, "I own a bike.", "recall", "--bank", "globex.bob", "bike")
	if was, is := operate(t, "30d", "settings", "--tenant", "acme"), operate(t, "30d", "settings", "--tenant", "globex"); strings.ReplaceAll(was, "acme", "globex") != is {
		t.Errorf("the settings were\n%s\nand are\n%s", was, is)
	}
}
