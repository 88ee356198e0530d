package files_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/files"
)

func TestJoinedFilesGiveTheRowsOfEach(t *testing.T) {
	t.Parallel()
	want := []string{`ana {"id":"1","content":"A"}`, `bob {"id":"2","content":"B"}`}
	for _, second := range []string{
		"bank_id,id,content\nbob,2,B",
		"\uFEFFBank_ID,ID,Content\nbob,2,B",
		"content,bank_id,id\nB,bob,2",
		"bank_id,id,content,role,tags\nbob,2,B,,",
		"\uFEFF\"content\",\"id\",\"bank\"\nB,2,bob",
	} {
		for _, name := range []string{"a.csv", ""} {
			if got, flaws := read(name, "bank_id,id,content\nana,1,A\n"+second, files.Options{}); flaws != nil || !slices.Equal(got, want) {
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
		{"a.csv", "", "content,tags,context\nIs it ready?,content,document", "", "a row or another header"},
		{"a.csv", "", "content,role\nHi,user\nExport of May,\ncontent,role\nBye,user", "Bye", "line 4: this is another header, as where files were joined; a title"},
		{"a.csv", "", "id,bank,content\n1,ana,Hi\nNo.,content,bank\n2,Bye,bob", "Hi", "a row or another header"},
		{"a.csv", "", "id,bank,content\n1,ana,Hi\nbank,content,No.\nbob,Bye,2", "Hi", "a row or another header"},
		{"a.csv", "", "content,tags,context\nHi,content,document", "", "a row or another header"},
		{"a.csv", "", "content,notes\nHi,x\nNotes,Content\ny,Bye", `"content":"Bye"`, "line 3: this is another header"},
		{"a.csv", "", "bank,id,content,notes\nana,1,Hi,x\nbank,id,source,content\nbob,2,web,Bye", "Hi", "a row or another header"},
		{"a.csv", "", "bank,content,notes,source\nana,Hi,x,y\ncontent,bank,lang,score\nBye,bob,en,1", "Hi", "a row or another header"},
		{"a.csv", "", "Content,exported in May,by Ana\nnotes,content,id\nx,Hi,1", "", "a row or another header"},
		{"a.csv", "", "id,content,Notes\n1,Hi,x\nnotes,content,id\ny,Bye,2", `"2","content":"Bye"`, "line 3: this is another header"},
		{"a.csv", "", "id,content\n1,Hi\nBank,Notes,Id,Content\nbob,x,2,Bye", "Hi", "a row or another header"},
		{"a.csv", "", "id,content,role\n1,Hi,user\nid,How was your day?,content\n2,Fine,Bye", "Hi", "a row or another header"},
		{"a.csv", "", "content,notes\nHi,content\nsource,content\nweb,Bye", "Hi", `line 2: this has a cell "content"`},
		{"a.csv", "", "Bank:,ana\ncontent,notes\nHi,x", "", `line 1 has no column named "content", and line 2`},
		{"a.csv", "", "Content,,\nid,content,notes\n1,Hi,x", "Hi", "left out: 1"},
		{"a.txt", "", prose + "name, role, content", "", "pass --format"},
		{"", "", prose + "id,content\n1,Hi", "", "pass --format"},
		{"", "csv", prose + "id,content\n1,Hi", "Hi", "left out: 1"},
		{"", "text", prose + "id,content\n1,Hi", "Lisbon", ""},
		{"a.txt", "", prose + "| Name | Content |\n|---|---|\n| Intro | Hi |", "Lisbon", ""},
		{"a.txt", "", "| Name | Content |\n|---|---|\n| Intro | Hi |\n" + prose, "Lisbon", ""},
	} {
		var notices []string
		got, flaws := read(c.name, c.file, files.Options{Bank: "ana", Format: c.format, Notice: func(s string) { notices = append(notices, s) }})
		for _, pair := range [][2]string{{strings.Join(got, ""), c.kept}, {strings.Join(append(notices, flaws...), ""), c.said}} {
			if !strings.Contains(pair[0], pair[1]) || pair[1] == "" && pair[0] != "" {
				t.Errorf("%q as %q gave %q, want %q", c.file, c.name, pair[0], pair[1])
			}
		}
	}
}

func TestARowThatHoldsTheNamesOfFieldsMovesNoColumn(t *testing.T) {
	t.Parallel()
	for file, rows := range map[string]int{
		"id,role,content,tags\n1,user,Bye,y\n2,user,Content,document":                      1, // and an error
		"id,content,context,role,tags\n2,An account.,bank,user,document\n3,Bye,web,user,b": 2,
		"content,source,kind\nA report.,web,content\nBye,web,y":                            2,
		"content\tnotes\nWe store id, name, content, and tags\tx\nBye\ty":                  2,
		"content\nContent\nBye": 2,
		"name,role,content\nAna,user,Bye\nBank,user,Content.\nBo,user,Hi": 1, // the same
	} {
		got, flaws := read("a.csv", file, files.Options{Bank: "ana"})
		if len(got) != rows || len(flaws) != 2-rows || !strings.HasPrefix(got[rows-1], "ana ") || !strings.Contains(got[rows-1], `"content":"Bye"`) {
			t.Errorf("%q gave %q and %q", file, got, flaws)
		}
	}
}
