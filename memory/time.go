package memory

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errTime          = errors.New("not a known form of time; write it like 2026-05-30T09:00:00Z")
	errAmbiguousDate = errors.New("ambiguous: day and month could be either way round; write it like 2026-05-30")
	errAmbiguousZone = errors.New("ambiguous: a zone's abbreviation can mean several zones; write an offset like +05:30")
	errYear          = errors.New("outside the years 1 to 9999")
)

// ParseTime reads a time in any common form that has only one meaning: RFC 3339
// and its loose variants, a date alone, a date with an English month name, or
// Unix time in seconds, milli-, micro- or nanoseconds. No zone means UTC. It
// refuses to guess at 03/04/2026 or at "IST". Errors do not quote s.
func ParseTime(s string) (time.Time, error) {
	t, err := time.ParseInLocation(time.RFC3339, s, time.UTC)
	if err != nil {
		if t, err = parseLooseTime(s); err != nil {
			return time.Time{}, err
		}
	}
	if _, offset := t.Zone(); max(offset, -offset) >= 16*60*60 {
		return time.Time{}, errors.New("in a zone that does not exist: 16 hours or more from UTC")
	}
	if min(t.Year(), t.UTC().Year()) < 1 || max(t.Year(), t.UTC().Year()) > 9999 {
		return time.Time{}, errYear
	}
	return t, nil
}

var (
	unixTime = regexp.MustCompile(`^(-?\d{9,19})(?:\.(\d{1,9})\d*)?$`)
	// A clock with its zone, wherever it stands: before the date, after it, or before the year.
	clockTime = regexp.MustCompile(`(?:^|t|\s)(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9})\d*)?)?(?: ?([ap])\.?m\b\.?)?| ?([ap])\.?m\b\.?)` +
		`(?: ?(?:z|utc|gmt|ut)\b)?(?: ?([+-])(\d\d?)(?::?(\d\d))?(?: [a-z]{3,5}$| [+-]\d+$| \(.*\)$|\[.*\]$)?)?`)
	basicTime   = regexp.MustCompile(`^(\d{8})t?(\d\d)(\d\d)(\d\d)(\D.*)?$`)
	zoneName    = regexp.MustCompile(`^ [a-z]{1,4}t\b`)
	filler      = regexp.MustCompile(`\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|on|at|of|the)\b|(\d)(?:st|nd|rd|th)\b`)
	yearLast    = regexp.MustCompile(`^(\d\d?) (\d\d?) (\d{4}|\d\d)$`)
	separators  = strings.NewReplacer("-", " ", "/", " ", ".", " ", ",", " ", "年", " ", "月", " ", "日", " ", "september", "sep", "sept", "sep")
	dateLayouts = []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2", "2006 January 2"}
)

func parseLooseTime(s string) (time.Time, error) {
	if len(s) > 100 {
		return time.Time{}, errTime
	}
	s = strings.ToLower(strings.Join(strings.Fields(s), " "))
	// Fourteen digits are 20260530090000: as milliseconds they would be centuries away.
	s = basicTime.ReplaceAllString(s, "$1 $2:$3:$4$5")
	if m := unixTime.FindStringSubmatch(s); m != nil {
		return parseUnixTime(m[1], m[2])
	}
	at := clockTime.FindStringIndex(s)
	if at == nil {
		return parseDate(s)
	}
	m := clockTime.FindStringSubmatch(s)
	date, err := parseDate(s[:at[0]] + " " + s[at[1]:])
	if errors.Is(err, errTime) && zoneName.MatchString(s[at[1]:]) {
		err = errAmbiguousZone
	}
	if err != nil {
		return time.Time{}, err
	}
	hour, minute, second, half := digits(m[1]), digits(m[2]), digits(m[3]), m[5]+m[6]
	if hour > 23 || minute > 59 || second > 60 || half != "" && hour > 12 || digits(m[9]) > 59 {
		return time.Time{}, errTime
	}
	switch half {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	zone := time.UTC
	if offset := digits(m[7]+"1") * (digits(m[8])*3600 + digits(m[9])*60); offset != 0 {
		zone = time.FixedZone("", offset)
	}
	return time.Date(date.Year(), date.Month(), date.Day(), hour, minute, second, nanoseconds(m[4]), zone), nil
}

func parseDate(s string) (time.Time, error) {
	s = strings.Join(strings.Fields(separators.Replace(filler.ReplaceAllString(s, "$1"))), " ")
	if m := yearLast.FindStringSubmatch(s); m != nil {
		switch a, b := digits(m[1]), digits(m[2]); {
		case len(m[3]) == 2 || a <= 12 && b <= 12 && a != b:
			return time.Time{}, errAmbiguousDate
		case a > 12:
			s = m[3] + " " + m[2] + " " + m[1]
		default:
			s = m[3] + " " + m[1] + " " + m[2]
		}
	}
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, s); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errTime
}

// parseUnixTime tells the unit from the size: seconds reach the year 5138
// before they could be taken for milliseconds of 1973.
func parseUnixTime(whole, fraction string) (time.Time, error) {
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return time.Time{}, errYear
	}
	perSecond := int64(1)
	for n/perSecond >= 1e11 || n/perSecond <= -1e11 {
		perSecond *= 1000
	}
	part := int64(nanoseconds(fraction)) / perSecond
	if n < 0 {
		part = -part
	}
	return time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)+part).UTC(), nil
}

// digits reads a short number that a pattern matched, or 0 if it matched none.
func digits(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

func nanoseconds(fraction string) int { return digits((fraction + "000000000")[:9]) }
