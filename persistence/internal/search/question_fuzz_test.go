package search

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/memory"
)

func FuzzAQuestionGivesUsableTermsAndDates(f *testing.F) {
	for _, seed := range []string{
		"What did Ana say on the 3rd of May, 2023?", "in march 2021-02-31 and 2024/2", "2023年5月8日我说了什么", "C++ getUserName 3.11.2 it's a:b & !c\\",
		strings.Repeat("in 2020 ", 12),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		q := newQuestion("ana", memory.Clean(text), nil)
		for _, term := range q.terms {
			// Postgres refuses a longer lexeme.
			if term.Text == "" || len(term.Text) > 2046 || !utf8.ValidString(term.Text) || !(term.Weight > 0) {
				t.Fatalf("the term %+v", term)
			}
		}
		if len(q.dates) > maxNamedDates {
			t.Fatalf("%d dates", len(q.dates))
		}
		for _, d := range q.dates {
			start, end := d.period(time.Date(2026, 5, 30, 0, 0, 0, 0, time.UTC))
			if d == (date{}) || d.month > 12 || d.day > 31 || !start.Before(end) || start.Year() < 1900 || start.Year() > 2099 {
				t.Fatalf("the date %+v, from %s to %s", d, start, end)
			}
		}
	})
}
