package dashboard

import (
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// functions all return plain strings, which the templates escape.
var functions = template.FuncMap{
	"bankURL":        bankURL,
	"eventURL":       eventURL,
	"itemURL":        itemURL,
	"storedEventURL": storedEventURL,
	"recalledURL":    recalledURL,
	"subjectURL":     subjectURL,
	"settingsURL":    settingsURL,
	"link":           link,
	"kinds":          view.Kinds,
	"count":          view.Count,
	"plural":         view.Plural,
	"money":          view.Money,
	"short":          short,
	"visible":        visible,
	"excerpt":        excerpt,
	"tone":           tone,
	"words":          func(code string) string { return strings.ReplaceAll(code, "_", " ") },
	"text":           func(b []byte) string { return memory.Clean(string(b)) },
	"percent":        func(p float64) string { return strconv.FormatFloat(p, 'f', 2, 64) + "%" },
	"date":           func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
	"clock":          func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
	"list":           func(items ...any) []any { return items },
	"sum": func(terms ...int64) (total int64) {
		for _, n := range terms {
			total += n
		}
		return total
	},
}

// visible escapes the characters of a name that would hide or reorder text.
func visible(name string) string {
	return view.SpellOut(name, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) })
}

// inert escapes the control characters of a page, in case it is printed to a terminal.
func inert(page string) string {
	return view.SpellOut(strings.ReplaceAll(page, "\r\n", "\n"), func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

func excerpt(text string) string {
	const most = 200
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// tone is the CSS class that colours a state.
func tone(state string) string {
	switch state {
	case "ok", "running", "ingested", "fresh", "consolidated", "current":
		return "good"
	case "failed", "unavailable", "misconfigured", "gave_up", "rejected", "set_aside":
		return "bad"
	case "waiting", "held", "failing", "throttled", "over_budget", "over_allowance", "paused", "pending", "unconsolidated":
		return "warn"
	default:
		return "calm"
	}
}
