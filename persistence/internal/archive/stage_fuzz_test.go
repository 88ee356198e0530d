package archive

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzALineOfAnImportIsRefusedOrStorable(f *testing.F) {
	const at = `"2026-05-30T09:00:00Z"`
	for _, section := range sections {
		f.Add([]byte(`{"type":"` + section.name + `"}`))
		if empty, err := json.Marshal(section.newRecord()); err == nil {
			f.Add([]byte(strings.NewReplacer(`"type":""`, `"type":"`+section.name+`"`, `"0001-01-01T00:00:00Z"`, at, `""`, `"a"`, `:0`, `:1`).Replace(string(empty))))
		}
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		s := stager{bank: "ana", limits: true, model: "m", dimensions: 2, wanted: true, found: true}
		if s.readLine(line, 2); s.problem != "" {
			return
		}
		for _, row := range s.rows {
			withoutBackslashes := bytes.ReplaceAll(row.Doc, []byte(`\\`), nil)
			if !json.Valid(row.Doc) || !utf8.Valid(row.Doc) || bytes.Contains(withoutBackslashes, []byte(`\u0000`)) || row.Number < 0 {
				t.Fatalf("Postgres would refuse the %s %d: %s", row.Type, row.Number, row.Doc)
			}
		}
	})
}
