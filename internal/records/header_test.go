package records_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/records"
)

func TestJoinedFilesGiveTheRowsOfEach(t *testing.T) {
	t.Parallel()
	want := []string{`ana {"id":"1","content":"A"}`, `bob {"id":"2","content":"B"}`}
	for _, second := range []string{
		"bank_id,id,content\nbob,2,B",
		"\uFEFFBank_ID,ID,Content\nbob,2,B",
		"content,bank_id,id\nB,bob,2",
		"bank_id,id,content,role,tags\nbob,2,B,,",
		"Bank,Notes,Id,Content\nbob,x,2,B\nbank,notes,id,content",
	} {
		for _, name := range []string{"a.csv", ""} {
			if got, flaws := read(name, "bank_id,id,content\nana,1,A\n"+second, records.Options{}); flaws != nil || !slices.Equal(got, want) {
				t.Errorf("%q as %q gave %q and %q", second, name, got, flaws)
			}
		}
	}
}

func TestNoLineIsLeftOutInSilence(t *testing.T) {
	t.Parallel()
	const prose = "Ana moved to Lisbon.\n"
	for _, c := range []struct{ name, format, file, kept, said string }{
		{"a.csv", "", prose + "\nid,content\n1,Hi", "Hi", "line 3, and the lines of text above it are left out: 1"},
		{"a.csv", "", "content\n" + prose + "id,content\n1,Hi", "Hi", "left out: 2"},
		{"a.csv", "", "sep=,\n,,\nid,content\n1,Hi", "Hi", ""},
		{"a.csv", "", "id,content\n1,Hi\ncontent,Content\na,b", "Hi", "the rest of the file is left out"},
		{"a.csv", "", "content,tags,context\nHi,content,document", "Hi", ""},
		{"a.txt", "", prose + "name, role, content", "", "pass --format"},
		{"", "", prose + "id,content\n1,Hi", "", "pass --format"},
		{"", "csv", prose + "id,content\n1,Hi", "Hi", "left out: 1"},
		{"", "text", prose + "id,content\n1,Hi", "Lisbon", ""},
		{"a.txt", "", prose + "| Name | Content |\n|---|---|\n| Intro | Hi |", "Lisbon", ""},
		{"a.txt", "", "| Name | Content |\n|---|---|\n| Intro | Hi |\n" + prose, "Lisbon", ""},
	} {
		var notices []string
		got, flaws := read(c.name, c.file, records.Options{Bank: "ana", Format: c.format, Notice: func(s string) { notices = append(notices, s) }})
		for _, pair := range [][2]string{{strings.Join(got, ""), c.kept}, {strings.Join(append(notices, flaws...), ""), c.said}} {
			if !strings.Contains(pair[0], pair[1]) || pair[1] == "" && pair[0] != "" {
				t.Errorf("%q as %q gave %q, want %q", c.file, c.name, pair[0], pair[1])
			}
		}
	}
}
