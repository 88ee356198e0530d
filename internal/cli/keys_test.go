package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATenantIsServedFromTheTerminal(t *testing.T) {
	startPoisonedDev(t)
	fleet := os.Getenv("RETAIND_API_TOKEN")
	file := filepath.Join(t.TempDir(), "turns.jsonl")
	retain := func(mention, lines string, args ...string) {
		t.Helper()
		if err := os.WriteFile(file, []byte(lines), 0o600); err != nil {
			t.Fatal(err)
		}
		operate(t, mention, append([]string{"retain", "--wait", file}, args...)...)
	}
	// A new key is all of the standard output, so that a script can capture it.
	create := func(mention string, args ...string) string {
		t.Helper()
		var key, note strings.Builder
		root := newRootCommand()
		root.SetArgs(append([]string{"keys", "create"}, args...))
		root.SetOut(&key)
		root.SetErr(&note)
		if err := root.ExecuteContext(t.Context()); err != nil || !strings.Contains(note.String(), mention) {
			t.Fatalf("%q: %v, with the note %q; want %q", args, err, &note, mention)
		}
		return strings.TrimSpace(key.String())
	}
	retain("2 events to 2 banks", `{"bank_id": "ana", "content": "I live in Porto."}`+"\n"+`{"bank_id": "bob", "content": "I like tea."}`, "--tenant", "acme")
	retain("1 event to 1 bank", `{"bank_id": "globex.cy", "content": "I live in Oslo."}`)
	operate(t, "say what the key opens", "keys", "create", "--access", "read")
	operate(t, "access must be one of", "keys", "create", "--tenant", "acme")
	operate(t, "--tenant: the tenant's name is empty", "status", "--tenant", "")
	admin := create(`the tenant "acme", which covers 2 banks`, "--tenant", "acme", "--access", "admin", "--name", "backend")

	t.Setenv("RETAIND_TENANT", "acme")
	t.Setenv("RETAIND_API_TOKEN", admin)
	writer := create(`the bank "acme.ana", which covers 1 bank`, "--bank", "ana", "--access", "write")
	operate(t, "backend", "keys", "list")
	operate(t, "2 ingested", "status")
	operate(t, "Woke 0", "wake")
	operate(t, "whole fleet", "pause")
	operate(t, "the key opens only", "status", "--tenant", "globex")
	if out := operate(t, "acme", "tenants"); strings.Contains(out, "globex") {
		t.Errorf("a tenant sees another:\n%s", out)
	}

	t.Setenv("RETAIND_API_TOKEN", writer)
	retain("All is consolidated", `{"id": "m-1", "content": "I play the piano."}`, "--bank", "ana")
	retain("the workers rejected 1 event", `{"id": "m-1", "content": "I play the flute."}`, "--bank", "ana")
	operate(t, "piano", "recall", "--bank", "ana", "piano")
	operate(t, "the key opens only", "recall", "--bank", "bob", "tea")

	t.Setenv("RETAIND_API_TOKEN", admin)
	operate(t, "Revoked", "keys", "revoke", writer)
	operate(t, "say what to forget", "forget")
	operate(t, "no bank or part of one", "forget", "--all", "ana")
	operate(t, `Forgot the whole tenant "acme": 3 events`, "forget", "--all")
	t.Setenv("RETAIND_API_TOKEN", writer)
	operate(t, "revoked", "status", "ana")
	t.Setenv("RETAIND_API_TOKEN", fleet)
	operate(t, "1 ingested", "status", "--tenant", "globex")
}
