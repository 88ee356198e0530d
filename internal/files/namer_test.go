package files_test

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/files"
)

// These ids are stored in users' banks. With others, their files would count again.
func TestDerivedIDsNeverChange(t *testing.T) {
	t.Parallel()
	records := []struct{ record, id string }{
		{`{"content":"Plain."}`, `rec-99a06ffca4f2338dde331b76047540fa`},
		{`{"document_id":"a","update_mode":"replace","id":"v1","content":"Named."}`, `v1`},
		{`{"document_id":"a","content":"After a named version."}`, `rec-0535ad70af45d60e6b5da480cf6deb99`},
		{`{"document_id":"b","update_mode":"replace","timestamp":"2026-01-01","content":"Dated."}`, `rec-7cab9928b53c9a2c8cc538a4c1ba3f63`},
		{`{"document_id":"b","update_mode":"replace","timestamp":"2026-01-01","items":["Dated","again."]}`, `rec-7620bf72b518748912ec5da1d28919d9`},
		{`{"document_id":"b","content":"After a dated version."}`, `rec-e37221128d2a1c03878263a8bd1bb210`},
		{`{"document_id":"c","update_mode":"replace","id":"s","messages":["One."]}`, `s`},
		{`{"document_id":"c","update_mode":"replace","id":"s","messages":["One.","Two."]}`, `rec-1ef6618a40744e173b523c14bde0f0fb`},
		{`{"document_id":"c","content":"After a shared id."}`, `rec-c347df66e91a10e68cba1251aa88334d`},
		{`{"document_id":"d","update_mode":"replace","items":[{"id":"i","content":"Listed."}]}`, `i`},
		{`{"document_id":"d","content":"After a list."}`, `rec-e3fb1a0abb8bb3b31d0161878358cfac`},
	}
	options := files.Options{Bank: "ana", Namer: files.NewNamer()}
	for _, c := range records {
		if got, _ := read("a.jsonl", c.record, options); len(got) != 1 || !strings.Contains(got[0], `{"id":"`+c.id+`"`) {
			t.Errorf("%s gave %q, want the id %s", c.record, got, c.id)
		}
	}
}

func TestEveryFileThatReplacesSaysWhatASecondRunCanDo(t *testing.T) {
	t.Parallel()
	const (
		replace = `{"document_id":"d","update_mode":"replace",`
		turn    = `{"document_id":"d","messages":["Hi"]}` + "\n"
	)
	for file, want := range map[string]string{
		turn + `{"document_id":"d","content":"A"}`:          "",
		replace + `"id":"v1","content":"A"}`:                "line 1: this replaces a document",
		replace + `"timestamp":"2026-01-01","items":["A"]}`: "line 1: this replaces a document",
		replace + `"content":"A"}`:                          "line 1: don't retain it twice: this replace has no id",
		replace + `"items":[{"id":1,"content":"A"}]}`:       "line 1: don't retain it twice: this replace has no id",
		turn + replace + `"id":"v1","content":"A"}`:         "line 2: don't retain it twice: the turns",
	} {
		var got string
		read("a.jsonl", file, files.Options{Bank: "ana", Notice: func(text string) { got += text }})
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s gave %q, want %q", file, got, want)
		}
	}
}
