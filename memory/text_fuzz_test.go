package memory_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/memory"
)

func FuzzATimeIsRefusedOrSurvivesBeingWritten(f *testing.F) {
	for _, seed := range []string{
		"2026-05-30T09:00:00.5+05:30", "Mon, 8 May 2023 1:56 pm +05:30", "1780131600.5", "20260530090000", "2026年5月30日",
		"30.05.2026", "03/04/2026", "Sat May 30 09:00:00 UTC 2026", "9999-12-31 23:59 -15:59",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, err := memory.ParseTime(text)
		if err != nil {
			return
		}
		for _, zoned := range []time.Time{at, at.UTC()} {
			written, err := zoned.MarshalText()
			if err != nil {
				t.Fatal(err)
			}
			if again, err := memory.ParseTime(string(written)); err != nil || !again.Equal(at) {
				t.Fatalf("%s is read back as %s: %v", written, again, err)
			}
		}
	})
}

func FuzzChunksAreWholeCharactersAndAddUp(f *testing.F) {
	for _, seed := range []string{"One. Two\n\n", "字", "a", "e\u0301\u200d", " ", "🇵🇹\r\n"} {
		f.Add(seed, uint16(3001))
	}
	f.Fuzz(func(t *testing.T, part string, size uint16) {
		part = memory.Clean(part)
		text := strings.Repeat(part, int(size%8000)/max(len(part), 1)+1)
		chunks := memory.Split(text)
		if strings.Join(chunks, "") != text {
			t.Fatal("the chunks are not the text")
		}
		for _, chunk := range chunks {
			if len(chunk) > 3000 || chunk == "" && text != "" || !utf8.ValidString(chunk) {
				t.Fatalf("a chunk of %d bytes: %q", len(chunk), chunk)
			}
		}
		if a, b, ok := memory.Halve(chunks[0]); ok && (a == "" || b == "" || a+b != chunks[0] || !utf8.ValidString(a)) {
			t.Fatalf("halves %q and %q", a, b)
		}
	})
}

func FuzzABankIsOneTokenThatNamesOnlyIt(f *testing.F) {
	for _, seed := range []string{"ana", "acme.ana.b", "a b/*>", "%2E", "%zz", "张", ".", "a.", "\xff", "a+b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if bank, err := memory.DecodeBank(name); err == nil && memory.CheckBank(bank) != nil {
			t.Fatalf("%q names the invalid bank %q", name, bank)
		}
		token, dotted := memory.EncodeBank(name), memory.EncodeTenantBank(name)
		if strings.Contains(token, ".") || strings.ContainsAny(token+dotted, "*> \t\r\n") ||
			strings.Count(dotted, ".") > 1 || strings.Trim(dotted, ".") != dotted {
			t.Fatalf("%q gives the subjects %q and %q", name, token, dotted)
		}
		for _, subject := range []string{token, dotted} {
			if bank, err := memory.DecodeBank(subject); (err == nil) != (memory.CheckBank(name) == nil) || err == nil && bank != name {
				t.Fatalf("%q comes back as %q: %v", name, bank, err)
			}
		}
	})
}
