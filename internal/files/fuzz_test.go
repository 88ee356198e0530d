package files_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/files"
	"github.com/retaind/retaind/memory"
)

func FuzzAFileYieldsOnlyMessagesThatAWorkerAccepts(f *testing.F) {
	names := []string{"", "a.json", "a.jsonl", "a.csv", "a.md"}
	for _, seed := range []string{
		first + "\n" + second, "```json\n[" + first + ",\n]\n```", cleanCSV, "sep=;\nid;content\n1;\"a\n", "# Title\n\nText.\n", "\xff\xfeh\x00i\x00",
		`{"document_id":"d","update_mode":"replace","messages":[{"role":"user","content":"Hi."},{"role":"tool"}],"flush":true}`,
		`{"items":[{"content":"a","bank_id":"bob"},"b",{"specversion":"1.0","id":"c","data":"c"}],"tags":"t"}`,
		`{"conversations":[{"from":"human","value":"Hi"}]}`, `[{"type":"ai","data":{"content":"Hi","timestamp":"3/4/2026"}}]`, "[5/30/26, 9:00:00 AM] Ana: Hi\nthere",
	} {
		for name := range names {
			f.Add(seed, name)
		}
	}
	f.Fuzz(func(t *testing.T, file string, name int) {
		for m, err := range files.Read(strings.NewReader(file), names[max(name%len(names), 0)], files.Options{Bank: "ana"}) {
			if err != nil {
				continue
			}
			parsed := memory.Parse(memory.Message{Bank: memory.EncodeBank(m.Bank), Body: m.Body, Identity: "1"})
			same := func(a, b memory.Event) bool { return a.ID == b.ID && a.Content == b.Content }
			if len(parsed.Rejections) > 0 || !slices.EqualFunc(parsed.Events, m.Events, same) {
				t.Fatalf("a worker reads %s as %+v, and not as %+v", m.Body, parsed, m.Events)
			}
		}
	})
}
