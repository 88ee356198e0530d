package search

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// What a score is multiplied by within a date that the question names, and in
	// the week after it, when people tell what has just happened.
	withinDateBoost = 3
	weekAfterBoost  = 2
	week            = 7 * 24 * time.Hour
	maxNamedDates   = 8
	// yearsSearched is how many of a large bank's last years are searched for a date with no year.
	yearsSearched = 3
)

// A date is a day, a month or a year. A part that was not named is 0.
type date struct{ year, month, day int }

// datePatterns are tried in order, and what one matches is hidden from the rest.
// A month or a year alone needs a preposition, or "may" and "Cyberpunk 2077" would be dates.
var datePatterns = func() []*regexp.Regexp {
	parts := strings.NewReplacer(
		"YEAR", `(?P<year>(?:19|20)\d\d)`,
		"MM", `(?P<month>1[0-2]|0?[1-9])`,
		"DD", `(?P<day>3[01]|[12]\d|0?[1-9])`,
		"NTH", `(?:st|nd|rd|th)?`,
		"MONTH", `(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|`+
			`sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)`,
		"WHEN", `\b(?:in|during|of|from|since|until|before|after|around|between|early|late|mid|last|this|spring|summer|autumn|fall|winter)[ -]`,
	)
	var patterns []*regexp.Regexp
	for _, pattern := range []string{
		`\bYEAR[-/]MM(?:[-/]DD)?\b`,
		`\bDDNTH (?:of )?MONTH\b(?:\.?,? ?YEAR\b)?`,
		`\bMONTH\.? (?:the )?DDNTH\b(?:,? ?YEAR\b)?`,
		`\bMONTH\.?,? (?:of )?YEAR\b`,
		`WHENMONTH\b`,
		`WHENYEAR\b`,
		`(?:YEAR ?年 ?)?MM ?月(?: ?DD ?[日号號])?`,
		`YEAR ?年`,
	} {
		patterns = append(patterns, regexp.MustCompile(parts.Replace(pattern)))
	}
	return patterns
}()

// namedDates finds the dates in a question, and returns the words that name them too.
func namedDates(question string) (dates []date, words string) {
	rest := strings.ToLower(strings.Join(strings.Fields(question), " "))
	for _, pattern := range datePatterns {
		for _, found := range pattern.FindAllStringSubmatch(rest, maxNamedDates-len(dates)) {
			part := func(name string) int {
				if i := pattern.SubexpIndex(name); i >= 0 {
					words += " " + found[i]
					return datePart(found[i])
				}
				return 0
			}
			dates = append(dates, date{part("year"), part("month"), part("day")})
			rest = strings.Replace(rest, found[0], ";", 1)
		}
	}
	return dates, words
}

// datePart reads a number or the name of a month. An empty text is 0.
func datePart(text string) int {
	if month, err := time.Parse("Jan", text[:min(len(text), 3)]); err == nil {
		return int(month.Month())
	}
	n, _ := strconv.Atoi(text)
	return n
}

// period returns when the date starts and ends. If it has no year, that is the
// last time that it started by t.
func (d date) period(t time.Time) (start, end time.Time) {
	startIn := func(year int) time.Time {
		return time.Date(year, time.Month(max(d.month, 1)), max(d.day, 1), 0, 0, 0, 0, time.UTC)
	}
	if d.year != 0 {
		start = startIn(d.year)
	} else if start = startIn(t.Year()); start.After(t) {
		start = startIn(t.Year() - 1)
	}
	switch {
	case d.day != 0:
		return start, start.AddDate(0, 0, 1)
	case d.month != 0:
		return start, start.AddDate(0, 1, 0)
	}
	return start, start.AddDate(1, 0, 0)
}

// dateBoost is the multiplier for a candidate. It goes by when the candidate
// happened or was said, on the speaker's own calendar.
func dateBoost(dates []date, c *candidate) float64 {
	boost := 1.0
	for _, d := range dates {
		for _, t := range []time.Time{c.local(c.time), c.local(c.statedAt)} {
			switch start, end := d.period(t); {
			case t.Before(start):
			case t.Before(end):
				return withinDateBoost
			case t.Before(end.Add(week)):
				boost = weekAfterBoost
			}
		}
	}
	return boost
}

// local returns what the candidate's own calendar and clock read at t, as a time in UTC.
func (c *candidate) local(t time.Time) time.Time {
	return t.Add(time.Duration(c.utcOffset) * time.Second)
}

// span returns the times between which the dates lie, in any zone. One with no
// year is taken as the last such date by newest.
func span(dates []date, newest time.Time) (since, until time.Time) {
	const zones = 14 * time.Hour
	var bounds []time.Time
	for _, d := range dates {
		start, end := d.period(newest.Add(zones))
		bounds = append(bounds, start.Add(-zones), end.Add(zones))
	}
	return slices.MinFunc(bounds, time.Time.Compare), slices.MaxFunc(bounds, time.Time.Compare)
}
