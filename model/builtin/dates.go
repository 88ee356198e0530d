package builtin

import (
	"strings"
	"time"
)

const (
	day   = time.DateOnly
	month = "2006-01"
	year  = "2006"
	week  = "week of " + day
)

// relativeDates lists each phrase before any shorter one that it contains.
var relativeDates = []struct {
	phrase string
	offset int
	layout string // also the offset's unit
}{
	{"day before yesterday", -2, day}, {"day after tomorrow", 2, day},
	{"yesterday", -1, day}, {"last night", -1, day}, {"tomorrow", 1, day},
	{"today", 0, day}, {"tonight", 0, day}, {"this morning", 0, day}, {"this afternoon", 0, day}, {"this evening", 0, day},
	{"two days ago", -2, day}, {"three days ago", -3, day},
	{"last week", -1, week}, {"next week", 1, week}, {"last weekend", -1, week},
	{"last month", -1, month}, {"next month", 1, month},
	{"last year", -1, year}, {"next year", 1, year},
	{"大前天", -3, day}, {"大后天", 3, day}, {"前天", -2, day}, {"后天", 2, day},
	{"昨天", -1, day}, {"昨晚", -1, day}, {"明天", 1, day}, {"今天", 0, day}, {"今晚", 0, day},
	{"上周末", -1, week}, {"上周", -1, week}, {"下周末", 1, week}, {"下周", 1, week},
	{"上个月", -1, month}, {"下个月", 1, month},
	{"去年", -1, year}, {"明年", 1, year},
}

// datesByFirstByte lets a scan pass over most positions with one lookup.
var datesByFirstByte = func() (index [256][]int) {
	for i, d := range relativeDates {
		index[d.phrase[0]] = append(index[d.phrase[0]], i)
	}
	return index
}()

// resolveDates writes the date after each relative one, as in "yesterday
// (2026-05-29)", and returns the first, or else the zero time.
func resolveDates(s string, now time.Time) (_ string, first time.Time) {
	if now.IsZero() {
		return s, first
	}
	var out strings.Builder
	lower, done := lowerASCII(s), 0
	for i := range len(lower) {
		if i < done || isASCIILetter(lower, i) && isASCIILetter(lower, i-1) {
			continue
		}
		for _, n := range datesByFirstByte[lower[i]] {
			d := &relativeDates[n]
			end := i + len(d.phrase)
			if !strings.HasPrefix(lower[i:], d.phrase) || isASCIILetter(lower, end-1) && isASCIILetter(lower, end) || isFalseDate(lower[:i], lower[i:]) {
				continue
			}
			t := shift(now, d.offset, d.layout)
			out.WriteString(s[done:end] + " (" + t.Format(d.layout) + ")")
			if done = end; first.IsZero() {
				first = t
			}
			break
		}
	}
	if done == 0 {
		return s, first
	}
	return out.String() + s[done:], first
}

// isFalseDate spots "the last year of school", and Chinese words that meet by
// chance, as in 以前天天 and 然后天气.
func isFalseDate(before, from string) bool {
	if hasAnyPrefix(from, "last ", "next ") {
		return strings.HasSuffix(before, "the ") || strings.HasSuffix(before, "my ")
	}
	return hasAnyPrefix(from, "前天", "后天") && strings.TrimRight(before, "以之然目最") != before
}

func shift(now time.Time, n int, unit string) time.Time {
	y, m, d := now.Date()
	switch unit {
	case year:
		return time.Date(y+n, time.January, 1, 0, 0, 0, 0, now.Location())
	case month:
		return time.Date(y, m+time.Month(n), 1, 0, 0, 0, 0, now.Location())
	case week:
		monday := d - (int(now.Weekday())+6)%7
		return time.Date(y, m, monday+7*n, 0, 0, 0, 0, now.Location())
	default:
		return now.AddDate(0, 0, n)
	}
}

func isASCIILetter(lower string, i int) bool {
	return i >= 0 && i < len(lower) && 'a' <= lower[i] && lower[i] <= 'z'
}
