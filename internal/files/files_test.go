package files_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/retaind/retaind/internal/files"
	"github.com/retaind/retaind/memory"
)

// read returns "bank body" for each message, and "line: error" for each bad record.
func read(name, file string, options files.Options) (messages, flaws []string) {
	for m, err := range files.Read(iotest.HalfReader(strings.NewReader(file)), name, options) {
		if err != nil {
			flaws = append(flaws, fmt.Sprintf("%d: %v", m.Line, err))
		} else {
			messages = append(messages, m.Bank+" "+string(m.Body))
		}
	}
	return messages, flaws
}

const (
	first    = `{"bank_id":"ana","id":1,"content":"A café, in May.","timestamp":"2026-05-30","tags":["a","b"]}`
	second   = `{"bank_id":"bob","id":2,"content":"Say \"hi\"\n{twice}"}`
	cleanCSV = "bank_id,id,content,timestamp,tags\nana,1,\"A café, in May.\",2026-05-30,\"a, b\"\nbob,2,\"Say \"\"hi\"\"\n{twice}\",,\n"
)

func TestAFileGivesTheSameMessagesHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	want := []string{
		`ana {"id":"1","content":"A café, in May.","timestamp":"2026-05-30T00:00:00Z","tags":["a","b"]}`,
		`bob {"id":"2","content":"Say \"hi\"\n{twice}"}`,
	}
	samples := map[string]string{
		"lines.jsonl":    first + "\n\n  \n" + second,
		"joined.jsonl":   first + "\n\uFEFF" + second + "\n\x1a",
		"array.JSON":     "[" + first + "," + second + "]",
		"pasted.json":    "```json\n// export\n[\n  " + first + ",\n  " + second + ",\n]\n```\n",
		"indented.jsonl": strings.ReplaceAll(first+"\n"+second, `,"`, ",\n  \""),
		"clean.csv":      cleanCSV,
		"titled.csv":     "sep=,\nContent\nExported \"today\",,\n\n" + cleanCSV + ",,,,\n  \nbank_id,id,content,timestamp,tags\n",
		"excel.csv":      "Tags ;Bank ID;ID;Notes;CONTENT;Timestamp;\n['a', 'b'];ana; 1 ;x;A cafe\u0301, in May.;30.05.2026;\n;bob;2;;\"Say \"\"hi\"\"\n{twice}\";;\n",
		"tabs.tsv":       "bank\ttimestamp\tid\tcontent\ttags\nana\t30 May 2026\t1\tA café, in May.\t\"[\"\"a\"\",\"\"b\"\"]\"\nbob\t\t2\t\"Say \"\"hi\"\"\n{twice}\"\t\n",
	}
	encodings := map[string]encoding.Encoding{
		"": encoding.Nop, "utf-8": unicode.UTF8BOM, "latin1": unicode.UTF16(unicode.BigEndian, unicode.UseBOM), // The mark wins.
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf-16be": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	}
	for name, file := range samples {
		for label, e := range encodings {
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				saved, err := e.NewEncoder().String(strings.ReplaceAll(file, "\n", lineEnd))
				for _, as := range []string{name, ""} {
					if as == "" && name == "titled.csv" {
						continue // With no name it could be prose, and TestNoLineIsLeftOutInSilence has that.
					}
					if got, flaws := read(as, saved, files.Options{Encoding: label}); err != nil || flaws != nil || !slices.Equal(got, want) {
						t.Errorf("%s read as %q, in %s with %q: %q, %q, %v", name, as, label, lineEnd, got, flaws, err)
					}
				}
			}
		}
	}
}

func TestABadRecordIsNamedAndTheNextOneIsRead(t *testing.T) {
	t.Parallel()
	huge := strings.Repeat("x", 9<<20)
	for _, c := range []struct{ name, file, flaw string }{
		{"a.jsonl", `{"content":"cut` + "\n" + `{"content":"ok"}`, "1: not valid JSON"},
		{"a.jsonl", `{"messages":[` + "\n" + `{"content":"ok"}`, "1: not valid JSON"},
		{"", `{"content":"a",` + "\n" + `{"content":"ok"}`, "1: not valid JSON"},
		{"a.jsonl", "\nhello\n" + `{"content":"ok"}`, "2: not a JSON object"},
		{"a.jsonl", `{"content":"` + huge + `"}` + "\n" + `{"content":"ok"}`, "1: the record is over the limit"},
		{"a.jsonl", "{\"content\":\"caf\xe9\"}\n" + `{"content":"ok"}`, "1: not UTF-8"},
		{"a.jsonl", `{"bank_id":"a\u0000","content":"a"}` + `{"content":"ok"}`, "1: the bank's name contains NUL"},
		{"a.json", "[\n {\n  \"content\": \"a\",\n {\n  \"content\": \"ok\"\n }\n]", "2: not valid JSON"},
		{"a.json", "{\n\"content\": \"a\",\n\"metadata\": {\"n\": NaN}\n}\n" + `{"content":"ok"}`, "1: not valid JSON on line 3: JSON has no NaN"},
		{"a.jsonl", `{"content":"a","metadata":{"n":-Infinity}}` + "\n" + `{"content":"ok"}`, "1: not valid JSON on line 1: JSON has no NaN"},
		{"a.jsonl", `{"content":"a",}` + "\n" + `{"content":"ok"}`, "1: not valid JSON on line 1: a comma"},
		{"a.jsonl", `{"bank_id":{"$oid":"5f"},"content":"a"}{"content":"ok"}`, "1: bank_id must be a string"},
		{"a.jsonl", `{"bankId":["bob"],"content":"a"}{"content":"ok","bank":{"iban":"x"}}`, "1: bank_id must be a string"},
		{"a.json", `[null,{"content":"ok"}]`, "1: not a JSON object"},
		{"a.json", "[\"ok\",\n", "2: the array has no closing bracket"},
		{"a.json", `{"items":[{},"ok"]}`, "1: items[0]: there is no text"},
		{"a.csv", "Title\ncontent,timestamp\n\"a\nb\",03/04/2026\nok,", "3: timestamp is ambiguous"},
		{"a.csv", "content\na, b\nok", "2: the row has 2 cells"},
		{"a.csv", "content,id\na\nok,", "2: the row has 1 cells"},
		{"a.csv", "content\na 5\" disk\nok", "2: a stray or missing quote"},
		{"a.tsv", "content\tid\n\"Hi\" \"I said\t1\nok\t2", "2: a stray or missing quote"},
		{"a.csv", "content\ncaf\xe9\nok", "2: not UTF-8"},
		{"a.csv", "content\nok\n\"" + huge, "3: the record is over the limit"},
	} {
		got, flaws := read(c.name, c.file, files.Options{Bank: "ana"})
		if len(got) != 1 || !strings.Contains(got[0], `"content":"ok"`) || len(flaws) != 1 || !strings.HasPrefix(flaws[0], c.flaw) {
			t.Errorf("%.60q gave %.100q and %q; want the good record and %q", c.file, got, flaws, c.flaw)
		}
	}
}

func TestAFileThatCannotBeReadSaysWhy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, flaw string }{
		{"a.csv", "PK\x03\x04...", "Office file"},
		{"a.png", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x01\x01 and so on", "binary"},
		{"a.csv", "text,date\nHi,today\n", `column named "content"`},
		{"a.csv", "Name,Text\nAna,Hi\nBo,content\nCy,Hello\n", `line 1 has no column named "content"`},
		{"a.csv", "content,Content\na,b\n", "two columns"},
		{"a.jsonl", `{"content":"Hi"}`, "pass --bank"},
		{"a.txt", "caf\xe9", "--encoding"},
		{"a.txt", "H\x00i\x00 \x00A\x00n\x00a\x00", "--encoding utf-16le"},
		{"a.txt", "\x1f\x04\x40\x04\x38\x04\x32\x04\x35\x04\x42\x04", "--encoding utf-16le"},                        // Russian, and also valid UTF-8
		{"a.txt", "\xff\xfe\x00\x00H\x00\x00\x00i\x00\x00\x00 \x00\x00\x00A\x00\x00\x00n\x00\x00\x00", "not UTF-8"}, // UTF-32
		{"a.txt", "%PDF-1.7", "PDF"},
	} {
		if got, flaws := read(c.name, c.file, files.Options{}); got != nil || len(flaws) != 1 || !strings.Contains(flaws[0], c.flaw) {
			t.Errorf("%q gave %q and %q; want %q", c.file, got, flaws, c.flaw)
		}
	}
}

func TestAReadErrorIsNeverTakenForTheEnd(t *testing.T) {
	t.Parallel()
	broken := errors.New("disk")
	for name, start := range map[string]string{"a.jsonl": strings.Repeat(first, 9), "a.csv": "content\n", "a.txt": "Hi"} {
		var last error
		file := io.MultiReader(strings.NewReader(start+strings.Repeat("\n", 600)), iotest.ErrReader(broken))
		for _, last = range files.Read(file, name, files.Options{Bank: "ana"}) { //nolint:revive // Only the last counts.
		}
		if !errors.Is(last, broken) {
			t.Errorf("%s ended with %v", name, last)
		}
	}
}

func TestAByteOrderMarkNeedsNoEncoding(t *testing.T) {
	t.Parallel()
	want, _ := read("a.csv", cleanCSV, files.Options{})
	for _, e := range []encoding.Encoding{
		unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		saved, _ := e.NewEncoder().String(cleanCSV)
		if got, _ := read("a.csv", saved, files.Options{}); len(got) != 2 || !slices.Equal(got, want) {
			t.Errorf("%v gave %q, want %q", e, got, want)
		}
	}
}

func TestANamedEncodingIsDecoded(t *testing.T) {
	t.Parallel()
	want, _ := read("a.csv", cleanCSV, files.Options{})
	saved, _ := charmap.Windows1252.NewEncoder().String(cleanCSV)
	if got, _ := read("a.csv", saved, files.Options{Encoding: "latin1"}); len(got) != 2 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheWrongEncodingIsAnErrorAndNotLostLetters(t *testing.T) {
	t.Parallel()
	for _, label := range []string{"utf-8", "shift_jis", "gbk"} {
		got, flaws := read("a.csv", "content\ncaf\xe9 au lait\nok", files.Options{Bank: "ana", Encoding: label})
		if len(got) != 1 || len(flaws) != 1 || !strings.HasPrefix(flaws[0], "2: ") || !strings.Contains(flaws[0], "--encoding") {
			t.Errorf("%s gave %q and %q", label, got, flaws)
		}
	}
	if got, flaws := read("a.txt", "caf\uFFFD", files.Options{Bank: "ana", Encoding: "utf-8"}); len(got) != 1 {
		t.Errorf("a U+FFFD that the file itself holds gave %q", flaws)
	}
}

func TestEveryEventKeepsItsMeaningAndGetsALastingID(t *testing.T) {
	t.Parallel()
	const file = `{"content":"No id"}
{"id":"e","items":["One",{"content":"Two","metadata":{"a":"<b>"}}]}
{"specversion":"1.0","id":"c","data":{"bank_id":"bob","content":"Hi"}}
{"messages":[{"role":"system","content":"x"},{"role":"user","content":"Yes"},{"role":"user","content":"Yes"}]}
{"document_id":"d","update_mode":"replace","timestamp":"2026-05-30T09:00:00+02:00","messages":["A","B"]}`
	once, _ := read("a.jsonl", file, files.Options{Bank: "ana"})
	again, _ := read("moved.jsonl", "\n"+file, files.Options{Bank: "ana"})
	if len(once) != 7 || !slices.Equal(once, again) || !strings.HasPrefix(once[3], "bob ") {
		t.Errorf("one run gave %q, and another %q", once, again)
	}
	ids := map[string]bool{}
	for m := range files.Read(strings.NewReader(file), "a.jsonl", files.Options{Bank: "ana"}) {
		stored := memory.Parse(memory.Message{Bank: m.Bank, Body: m.Body}).Events
		if diff := cmp.Diff(m.Events, stored, cmpopts.IgnoreFields(memory.Event{}, "Raw", "Fingerprint", "Windowed")); diff != "" {
			t.Error(diff)
		}
		for _, e := range stored {
			if ids[e.ID] = true; e.Turn && e.Windowed {
				t.Errorf("turn %s would be retained again after the dedup window", e.ID)
			}
		}
	}
	if len(ids) != 8 {
		t.Errorf("ids = %v, want 8", ids)
	}
}

func TestADocumentCanGoBackToAnEarlierText(t *testing.T) {
	t.Parallel()
	const version = `{"bank_id":"ana","document_id":"d","update_mode":"replace","content":"A"}`
	if got, _ := read("a.jsonl", version+version, files.Options{}); len(got) != 2 || got[0] == got[1] {
		t.Errorf("got %q, want two ids", got)
	}
}

func TestALongTextIsCutAsIfItWereReadWhole(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for i := range 9000 {
		fmt.Fprintf(&text, "Line %d is about a café.\n", i)
	}
	var got, want []string
	for m, err := range files.Read(strings.NewReader(text.String()), "notes/a.txt", files.Options{Bank: "ana"}) {
		if err != nil || m.Events[0].DocumentID != "a.txt" || !strings.HasPrefix(m.Events[0].Content, fmt.Sprintf("Line %d ", m.Line-1)) {
			t.Fatalf("line %d: %.80s, %v", m.Line, m.Body, err)
		}
		got = append(got, m.Events[0].Content)
	}
	for _, chunk := range memory.Split(strings.TrimSpace(text.String())) {
		want = append(want, strings.TrimSpace(chunk))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%d events differ from the %d chunks", len(got), len(want))
	}
}

func TestRecordsAreReadAsTheirAuthorsMeantThem(t *testing.T) {
	t.Parallel()
	for file, want := range map[string][]string{
		`{"bank":"bob","id":1,"content":"A"} {"bankId":"cy","documentId":"d","id":2,"content":"B"} {"bank_id":"cy","bank":"x","id":3,"content":"C"}`: {
			`bob {"id":"1","content":"A"}`, `cy {"id":"2","content":"B","document_id":"d"}`, `cy {"id":"3","content":"C"}`,
		},
		`{"items":[{"bankId":"bob","id":1,"content":"A"},{"id":2,"content":"B"}],"context":"c"}`: {
			`bob {"id":"1","content":"A","context":"c"}`, `ana {"id":"2","content":"B","context":"c"}`,
		},
		`{"specversion":"1.0","id":"c","data":{"Bank_ID":"bob","content":"A"}}`: {`bob {"id":"c","content":"A"}`},
		`[{"role":"system","content":"x"},{"id":1,"role":"user","content":"A"},{"role":"assistant","content":null},{"role":"tool","content":"x"}]`: {
			`ana {"id":"1","content":"A","role":"user"}`,
		},
		`{"document_id":"d","updateMode":"replace","items":[{"id":1,"content":"A"}]}`: {
			`ana {"document_id":"d","update_mode":"replace","items":[{"id":"1","content":"A","document_id":"d"}]}`,
		},
		"id\tcontent\n1\tA 27\" monitor\n2\tSay \"hi\"":      {`ana {"id":"1","content":"A 27\" monitor"}`, `ana {"id":"2","content":"Say \"hi\""}`},
		"id\tcontent\n1\t\"A\t\"\"B\"\"\n\nC\"\n2\t5\" disk": {`ana {"id":"1","content":"A\t\"B\"\n\nC"}`, `ana {"id":"2","content":"5\" disk"}`},
	} {
		if got, flaws := read("", file, files.Options{Bank: "ana"}); flaws != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %q and %q; want %q", file, got, flaws, want)
		}
	}
}

func TestASecondRunRestoresTheAppendsThatItsReplaceErases(t *testing.T) {
	t.Parallel()
	const file = `{"document_id":"d","content":"Before."}
		{"document_id":"d","update_mode":"replace","content":"Anew."}
		{"document_id":"d","content":"After."}
		{"document_id":"e","content":"Elsewhere."}
		{"document_id":"d","content":"Named.","id":"n"}`
	var notices []string
	first, _ := read("a.jsonl", file, files.Options{Bank: "ana", Notice: func(s string) { notices = append(notices, s) }})
	second, _ := read("a.jsonl", file, files.Options{Bank: "ana"})
	for i, lasting := range []bool{true, false, false, true, true} {
		if (first[i] == second[i]) != lasting {
			t.Errorf("got %s, and then %s", first[i], second[i])
		}
	}
	if len(notices) != 1 || !strings.Contains(notices[0], "twice") {
		t.Errorf("got the notices %q", notices)
	}
}

func TestAFlushIsKeptOnTheLastMessageOfItsRecord(t *testing.T) {
	t.Parallel()
	messages, flaws := read("chat.jsonl", `{"bank_id":"ana","flush":true,"items":[{"id":1,"content":"A"},{"id":2,"content":"B"}]}
		{"bank_id":"bob","flush":true}
		{"bank_id":"cy","role":"tool","content":"C","flush":true}
		{"flush":true}`, files.Options{})
	var flushed []string
	for _, m := range messages {
		bank, body, _ := strings.Cut(m, " ")
		parsed := memory.Parse(memory.Message{Bank: bank, Body: []byte(body)})
		flushed = append(flushed, fmt.Sprint(bank, " ", len(parsed.Events), parsed.Flush))
	}
	want := []string{"ana 1 false", "ana 1 true", "bob 0 true", "cy 0 true", "4: the record has no bank_id; add one, or pass --bank"}
	if diff := cmp.Diff(want, append(flushed, flaws...)); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}
