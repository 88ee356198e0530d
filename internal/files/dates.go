package files

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// maxWaitingBytes is how far past a date such as 03/04/2026 the file is read for others that settle its order.
const maxWaitingBytes = 16 << 20

// numericDate matches a timestamp that starts with a date in numbers, unless that starts with a year of four digits.
var numericDate = regexp.MustCompile(`^(\D*)(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(\D.*)?$`)

// dateEvidence has the first line whose date can only have its day first, and the same for the month.
type dateEvidence struct{ dayFirst, monthFirst int }

// settleDates writes out the dates whose order of day and month is given, or shown by the
// file's other dates. From the first that needs this, records wait, so that they keep their order.
func (f *file) settleDates(records iter.Seq[record]) iter.Seq[record] {
	return func(yield func(record) bool) {
		var waiting []record
		size := 0
		release := func() bool {
			for _, rec := range waiting {
				if rec.body = f.writeOutDates(rec.body); !yield(rec) {
					return false
				}
			}
			waiting, size = nil, 0
			return true
		}
		for rec := range records {
			if !f.studyDates(rec) && len(waiting) == 0 {
				if !yield(rec) {
					return
				}
				continue
			}
			waiting, size = append(waiting, rec), size+len(rec.body)+64
			if (f.DateOrder != "" || size > maxWaitingBytes) && !release() {
				return
			}
		}
		release()
	}
}

// eachNumericDate visits the timestamps of a record that match numericDate, in order.
func eachNumericDate(body []byte, visit func(timestamp gjson.Result, parts []string)) {
	eachField(gjson.ParseBytes(body), respellDepth, func(name string, value gjson.Result, _ bool) {
		if strings.EqualFold(name, "timestamp") {
			if parts := numericDate.FindStringSubmatch(value.Str); parts != nil {
				visit(value, parts)
			}
		}
	})
}

// studyDates notes what a record shows of the order, and reports whether it has a date that depends on it.
func (f *file) studyDates(rec record) (depends bool) {
	if rec.err != nil {
		return false
	}
	eachNumericDate(rec.body, func(_ gjson.Result, m []string) {
		switch a, b := number(m[2]), number(m[3]); {
		case len(m[4]) == 2: // The year could be any of the three.
			depends = depends || f.DateOrder != ""
		case a > 12 && a <= 31 && b <= 12:
			f.dates.dayFirst = cmp.Or(f.dates.dayFirst, rec.line)
		case b > 12 && b <= 31 && a <= 12:
			f.dates.monthFirst = cmp.Or(f.dates.monthFirst, rec.line)
		case a != b:
			depends = true
		}
	})
	switch d := f.dates; {
	case d.dayFirst > 0 && d.monthFirst > 0:
		f.note(0, fmt.Sprintf("its dates disagree: the day comes first on line %d, and the month on line %d", d.dayFirst, d.monthFirst))
	case f.DateOrder == "mdy" && d.dayFirst > 0, f.DateOrder == "dmy" && d.monthFirst > 0:
		f.note(d.dayFirst+d.monthFirst, "this date is not in the order that --date-order gives")
	}
	return depends
}

// dateOrder returns the order that is given or shown, if there is one.
func (f *file) dateOrder() string {
	switch d := f.dates; {
	case f.DateOrder != "" || (d.dayFirst > 0) == (d.monthFirst > 0):
		return f.DateOrder
	case d.dayFirst > 0:
		f.note(0, fmt.Sprintf("dates are read as day, month, year, as on line %d", d.dayFirst))
		return "dmy"
	default:
		f.note(0, fmt.Sprintf("dates are read as month, day, year, as on line %d", d.monthFirst))
		return "mdy"
	}
}

// writeOutDates puts the year first in each date that fits the order. [memory.Parse] refuses those that stay ambiguous.
func (f *file) writeOutDates(body []byte) []byte {
	order := f.dateOrder()
	if order == "" || !json.Valid(body) {
		return body
	}
	var written []byte
	copied := 0
	eachNumericDate(body, func(timestamp gjson.Result, m []string) {
		part := func(letter string) string { return m[2+strings.Index(order, letter)] }
		year, month, day := part("y"), part("m"), part("d")
		if len(year) == 2 && f.DateOrder != "" {
			year = fullYear(year)
		}
		if len(year) == 4 && number(month) <= 12 {
			text, _ := json.Marshal(m[1] + year + "-" + month + "-" + day + m[5]) // A string can't fail.
			written = append(append(written, body[copied:timestamp.Index]...), text...)
			copied = timestamp.Index + len(timestamp.Raw)
		}
	})
	return append(written, body[copied:]...)
}

// withCentury is for WhatsApp, where a year of two digits comes last unless --date-order says otherwise.
func (f *file) withCentury(timestamp string) string {
	if m := numericDate.FindStringSubmatch(timestamp); m != nil && len(m[4]) == 2 && f.DateOrder != "ymd" {
		return m[2] + "/" + m[3] + "/" + fullYear(m[4]) + m[5]
	}
	return timestamp
}

// fullYear reads two digits as POSIX does: 69 is 1969, and 68 is 2068.
func fullYear(year string) string {
	if year >= "69" {
		return "19" + year
	}
	return "20" + year
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // A pattern has matched them.
	return n
}
