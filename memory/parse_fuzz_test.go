package memory_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
)

// storableEscape matches the escapes that Postgres can turn into text.
var storableEscape = regexp.MustCompile(`(?i)\\(?:[^u]|ud[89ab]..\\ud[c-f]..|ud[0-7]..|u[1-9abcef]...|u0[^0]..|u00[^0].|u000[^0])`)

func FuzzParse(f *testing.F) {
	seed := func(m memory.Message) {
		if len(m.Body) < 2000 {
			f.Add(m.Bank, "Content-Type", "", m.Body)
		}
	}
	for _, c := range validMessages {
		seed(c.message)
	}
	for _, c := range invalidMessages() {
		seed(c.message)
	}
	f.Add("a.b", "Nats-Msg-Id", "n\xff", []byte(`{"content":"a","timestamp":"Mon, 8 May 2023 1:56 pm +05:30"}`))
	f.Add("%E5%BC%A0", "content-type", "text/plain", []byte("{"))
	f.Add("ana", "ce-time", "1780131600.5", []byte("a"))

	f.Fuzz(func(t *testing.T, bank, name, value string, body []byte) {
		m := memory.Message{Bank: bank, Body: body, Identity: "1", Header: map[string][]string{"ce-specversion": {"1.0"}}}
		m.Header[name] = []string{value}
		parsed := memory.Parse(m)
		if !reflect.DeepEqual(parsed, memory.Parse(m)) {
			t.Fatal("a second delivery is read differently")
		}
		if err := memory.CheckBank(parsed.Bank); err != nil {
			t.Fatal(err)
		}
		for _, e := range parsed.Events {
			checkStorable(t, e.ID, e.DocumentID, append([]string{e.Content, e.Role, e.Name, e.Context, string(e.Metadata)}, e.Tags...)...)
			if strings.TrimSpace(e.Content) == "" || len(e.Raw) == 0 || e.Version > 0 && e.DocumentID == "" {
				t.Fatalf("incomplete event %+v", e)
			}
			if _, err := e.Time.MarshalJSON(); err != nil {
				t.Fatal(err)
			}
			if e.Metadata != nil && (!json.Valid(e.Metadata) || e.Metadata[0] != '{' ||
				strings.Contains(storableEscape.ReplaceAllString(string(e.Metadata), ""), `\`)) {
				t.Fatalf("unstorable metadata %s", e.Metadata)
			}
			if strings.Join(memory.Split(e.Content), "") != e.Content {
				t.Fatal("the chunks are not the content")
			}
		}
		kept := 0
		for _, r := range parsed.Rejections {
			checkStorable(t, r.ID, r.DocumentID, r.Cause, r.Detail)
			kept += len(r.Body)
		}
		if kept > 3*len(body) { // Cleaning can turn one byte into three.
			t.Fatalf("%d bytes became %d of rejections", len(body), kept)
		}
	})
}

func checkStorable(t *testing.T, id, document string, texts ...string) {
	t.Helper()
	if id == "" || len(id) > 512 || len(document) > 512 {
		t.Fatalf("unusable keys %q and %q", id, document)
	}
	for _, text := range append(texts, id, document) {
		if memory.Clean(text) != text {
			t.Fatalf("%q is not clean", text)
		}
	}
}
