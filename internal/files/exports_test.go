package files_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/internal/files"
	"github.com/retaind/retaind/memory"
)

// A reading is what a worker finds in the messages of a file, and what the command says of it.
type reading struct {
	events []string // as bank|document|time|speaker|content
	ids    []string
	said   string
}

func readAsWorker(name, file string, options files.Options) (r reading) {
	options.Bank, options.Notice = "ana", func(text string) { r.said += text + "\n" }
	for m, err := range files.Read(strings.NewReader(file), name, options) {
		if err != nil {
			r.said += fmt.Sprintf("error on line %d: %v\n", m.Line, err)
			continue
		}
		for _, e := range memory.Parse(memory.Message{Bank: m.Bank, Body: m.Body}).Events {
			at := strings.TrimPrefix(e.Time.Format("2006-01-02 15:04:05.999999"), "0001-01-01 00:00:00")
			r.events = append(r.events, strings.Join([]string{m.Bank, e.DocumentID, at, strings.TrimSpace(e.Role + " " + e.Name), e.Content}, "|"))
			r.ids = append(r.ids, e.ID)
			if e.Fingerprint != [16]byte{} && e.Turn {
				r.said += "error: a turn could be taken for another with the same text\n"
			}
		}
	}
	return r
}

func (r reading) check(t *testing.T, what string, events []string, said string) {
	t.Helper()
	if diff := cmp.Diff(events, r.events); diff != "" {
		t.Errorf("%.200s (-want +got)\n%s", what, diff)
	}
	if !strings.Contains(r.said, said) || strings.Contains(r.said, "error") != strings.Contains(said, "error") {
		t.Errorf("%.200s: said %q, want %q", what, r.said, said)
	}
}

// opening is the bank and the document of a conversation with no id that starts with "I run a café."
const opening = "ana|chat-be428daddb3027d3|"

func TestAChatExportKeepsItsSpeakersTimesAndConversations(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct {
		said   string
		events []string
	}{
		"chatgpt.json": {"are skipped: 3\nthese fields are not read: default_model_slug", []string{
			"ana|c1|2026-05-30 09:00:00.25|user|I run a café.", "ana|c1|2026-05-30 09:01:00|assistant|Since May?", "ana|c1|2026-05-30 09:01:00|user|Yes",
		}},
		"claude.json":       {"not read: attachments\n", []string{"ana|c1|2026-05-30 09:00:00|user|I run a café.", "ana|c1|2026-05-30 09:01:00|assistant|Since May?"}},
		"claude-code.jsonl": {"from Claude Code", []string{"ana|s1|2026-05-30 09:00:00|user|I run a café.", "ana|s1|2026-05-30 09:01:00|assistant|Since May?"}},
		"codex.jsonl":       {"from Codex", []string{"ana|s1|2026-05-30 09:00:00|user|I run a café.", "ana|s1|2026-05-30 09:01:00|assistant|Since May?"}},
		"sharegpt.jsonl": {"not read: source\n", []string{
			"ana|c1||user|Yes", "ana|c1||assistant|Since May?", "ana|c1||user|Yes", "bob|c2||user|Yes", "bob|c2||Cy|I run a café.",
		}},
		"gemini.json": {"not read: systemInstruction\n", []string{opening + "|user|I run a café.", opening + "|assistant|Since May?"}},
		"langchain.json": {"not read: response_metadata, tool_call_id\n", []string{
			opening + "|user Ana|I run a café.", opening + "|assistant|Since May?", opening + "2026-05-30 09:02:00|user|Yes",
		}},
		"messenger.json": {"not read: participants, photos\n", []string{"ana|zoe_1|2026-05-30 09:00:00|Ana|I run a café.", "ana|zoe_1|2026-05-30 09:01:00|Zoë|Since May? 👍"}},
		"general/2026-05-30.json": {"not read: thread_ts\n", []string{
			"ana|general|2026-05-30 09:00:00.0001|Ana|I run a café. Tea & cake: menu (https://example.org/m)",
			"ana|general|2026-05-30 09:01:00|U2|@Ana Since May?", "ana|general|2026-05-30 09:02:00|Ana|Yes",
		}},
		"android.txt": {"day, month, year, as on line 5", []string{
			"ana|android.txt|2026-05-03 09:00:00|Ana|I run a café.\nOpen: daily.", "ana|android.txt|2026-05-30 09:01:00|Ana|Yes", "ana|android.txt|2026-05-30 09:01:00|Ana|Yes",
			"ana|android.txt|2026-05-30 09:03:00|Zoë|My hives",
		}},
		"Lisbon/_chat.txt": {"month, day, year, as on line 4", []string{"ana|Lisbon|2026-05-03 21:00:00|Ana|I run a café.", "ana|Lisbon|2026-05-30 09:01:00|Zoë|Since May?"}},
	} {
		file, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		got := readAsWorker("testdata/"+name, string(file), files.Options{})
		got.check(t, name, want.events, want.said)
		if distinct := slices.Compact(slices.Sorted(slices.Values(got.ids))); len(distinct) != len(got.ids) {
			t.Errorf("%s: two turns share an id: %q", name, got.ids)
		}
		if piped := readAsWorker("", "\uFEFF"+strings.ReplaceAll(string(file), "\n", "\r\n"), files.Options{}); !slices.Equal(piped.ids, got.ids) {
			t.Errorf("%s has the ids %q, but with no name and saved on Windows %q", name, got.ids, piped.ids)
		}
	}
}

func TestALaterExportRepeatsTheIDsOfAnEarlierOne(t *testing.T) {
	t.Parallel()
	const hi, yes, no = `{"role":"user","parts":["Hi"]}`, `{"role":"model","parts":["Yes"]}`, `{"role":"model","parts":["No"]}`
	const ok = "30/05/2026, 09:01 - Ana: ok\n"
	for _, c := range []struct {
		earlier, later string
		added          int
	}{
		{`{"contents":[` + hi + "," + yes + `]}`, `{"contents":[` + no + `]} {"contents":[` + hi + "," + yes + "," + yes + `]}`, 2},
		{"[" + hi + "," + yes + "]", "[" + hi + "," + no + "," + yes + "]\n[" + hi + "," + yes + "]", 2},
		{ok + ok, "29/05/2026, 09:01 - Ana: ok\n" + ok + ok + ok, 2},
	} {
		earlier, later := readAsWorker("a", c.earlier, files.Options{}).ids, readAsWorker("b", c.later, files.Options{}).ids
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier, later))))
		if len(earlier) != 2 || len(all) != 2+c.added || !slices.Contains(later, earlier[0]) || !slices.Contains(later, earlier[1]) {
			t.Errorf("%s has %q, and %s has %q; want %d more", c.earlier, earlier, c.later, later, c.added)
		}
	}
}

func TestOnlyAnExportIsTakenForOne(t *testing.T) {
	t.Parallel()
	const log = "[2026-05-30 09:00:00] app.INFO: Started"
	const diary = "30/05/2026 09:00 - Went out"
	const branches = `{"mapping":{"a":{"message":null,"children":["b","c"]},"b":{"parent":"a"},"c":{"parent":"a"}}}`
	for _, c := range []struct{ name, file, event, said string }{
		{"a.txt", log, "ana|a.txt|||" + log, "pass --format whatsapp"},
		{"a.txt", diary, "ana|a.txt|||" + diary, ""},
		{"WhatsApp.txt", "2026-05-30 09:00 - Ana: Hi", "ana|WhatsApp.txt|2026-05-30 09:00:00|Ana|Hi", ""},
		{"WhatsApp.txt", "A title\n[30.5.2026 klo 9.00.05] Ana: Hi", "ana|WhatsApp.txt|2026-05-30 09:00:05|Ana|Hi", "error on line 1"},
		{"a.txt", "30/5/26, 9:00 p.\u00a0m. - Ana: Hi", "ana|a.txt|2026-05-30 21:00:00|Ana|Hi", ""},
		{"a.txt", "30/5/26,\u00a09:00\u00a0-\u00a0Ana:\u00a0Hi", "ana|a.txt|2026-05-30 09:00:00|Ana|Hi", ""},
		{"", `{"conversations":[{"from":"human ","value":"I run a cafe\u0301."}]}`, opening + "|user|I run a café.", ""},
		{"WhatsApp.txt", "2026/5/30 下午9:00 - Ana: Hi", "", "error on line 1: timestamp is not a known form"},
		{"", `{"type":"system","content":"Disk full","sessionId":"s","ts":1,"parts":[],"none":null}`, "ana||||Disk full", "not read: type, sessionId, ts\n"},
		{"", `{"messages":[{"id":1,"role":"user","type":"human","content":"Hi","sent":1}]}`, "ana|||user|Hi", "not read: type, sent\n"},
		{"", `{"bankId":"bob","document_id":"d","timestamp":"2026-05-30","messages":[{"type":"ai","content":"Hi"}]}`, "bob|d|2026-05-30 00:00:00|assistant|Hi", ""},
		{"", `{"threadName":"Bo","messages":[{"senderName":"Zoë","text":"Olá","timestamp":1780131600000}]}`, "ana|Bo|2026-05-30 09:00:00|Zoë|Olá", ""},
		{"", `{"text":"Hi"}`, "", "error on line 1: there is no text to remember; send content, messages or items (--map content=FIELD"},
		{"", branches, "", "error on line 1: the conversation has several branches"},
		{"", `{"id":"c","current_node":"a","mapping":{"a":{"parent":"a","message":{"author":{"role":"user"},"content":{"parts":["Hi"]}}}}}`, "ana|c||user|Hi", ""},
		{"", `{"uuid":"c","chat_messages":[{"sender":"human","text":"Hi","files":"` + strings.Repeat("x", 9<<20) + `"}]}`, "ana|c||user|Hi", "not read: files"},
	} {
		var want []string
		if c.event != "" {
			want = []string{c.event}
		}
		readAsWorker(c.name, c.file, files.Options{}).check(t, c.file, want, c.said)
	}
}

func TestTheOrderOfDayAndMonthIsShownOrGivenButNeverGuessed(t *testing.T) {
	t.Parallel()
	const ambiguous = "error on line 2: timestamp is ambiguous: day and month could be either way round; write it like 2026-05-30, or pass --date-order"
	for _, c := range []struct{ dates, order, want, said string }{
		{"03/04/2026 2026-01-02 13.04.2026", "", "04-03 01-02 04-13", "day, month, year, as on line 4"},
		{"4/13/2026 3/4/2026", "", "04-13 03-04", "month, day, year, as on line 2"},
		{"03/04/2026 04/04/2026", "", "04-04", ambiguous},
		{"03/04/2026 13/04/2026 04/13/2026", "", "04-13 04-13", ambiguous},
		{"13/04/26 13/04/2026", "", "04-13", ambiguous},
		{"03/04/2026 3/4/26", "dmy", "04-03 04-03", ""},
		{"03/04/2026 13/04/2026", "mdy", "03-04 04-13", "line 3: this date is not in the order that --date-order gives"},
		{"26/03/04", "ymd", "03-04", ""},
	} {
		table, items := "content,timestamp\n", ""
		var want []string
		for _, date := range strings.Fields(c.dates) {
			table += "A," + date + " 9:30 PM\n"
			items += "\n" + `{"metadata":{"timestamp":"1/31/2026"}, "items": [{"content":"A", "timestamp": "` + date + ` 21:30"}]}`
		}
		for _, day := range strings.Fields(c.want) {
			want = append(want, "ana||2026-"+day+" 21:30:00||A")
		}
		for _, file := range []string{table, items} {
			got := readAsWorker("", file, files.Options{DateOrder: c.order})
			got.said = strings.ReplaceAll(got.said, "items[0]: ", "")
			got.check(t, file, want, c.said)
		}
	}
}

func TestAMapTakesFieldsFromOtherNames(t *testing.T) {
	t.Parallel()
	const fields = "content=text,name=sender.name,bank=sender.name,timestamp=sent"
	want := []string{"bob||2026-04-03 00:00:00|user bob|Hi", "ana||2026-04-13 00:00:00||Bye"}
	for file, said := range map[string]string{
		"Title\nText,Sender.Name,Sent,Role,Content,Score\nHi,bob,3/4/2026,user,x,1\nBye,,13/4/2026,,x,1":                            "left out: Content, Score",
		`{"text":"Hi","sender":{"name":"bob"},"sent":"3/4/2026","role":"user","score":1} {"text":"Bye","sent":"13/4/2026"}`:         "not read: score\n",
		`{"text":"Hi","sender":{"name":"bob"},"sent":"2026-04-03","role":"user"} {"content":"x"} {"text":"Bye","sent":"13/4/2026"}`: `error on line 1: the map finds no text at the path "text"`,
	} {
		readAsWorker("", file, files.Options{Map: fields}).check(t, file, want, said)
	}
	for file, said := range map[string]string{
		"content,sent\nHi,":    `error on line 0: no header in the first 30 lines has a column named "text"`,
		"text,sent,name\nHi,,": `error on line 1: --map takes name from the column "sender.name", which the header lacks`,
	} {
		readAsWorker("a.csv", file, files.Options{Map: fields}).check(t, file, nil, said)
	}
}
