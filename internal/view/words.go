package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/policy"
)

// Kinds returns the names of the kinds of operation, as users write them.
func Kinds() []string {
	var names []string
	for _, kind := range policy.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

// FailureKinds is [Kinds] with the kind of the observations that are withheld.
func FailureKinds() []string { return append(Kinds(), string(policy.Withheld)) }

// Count writes n, which is not negative, with commas.
func Count(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), n%1000)
}

// Plural writes a count and its noun, which takes an s.
func Plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Money writes a cost, without rounding a small one to zero.
func Money(cost float64) string {
	if cost > 0 && cost < 0.01 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", cost)
}

// SpellOut writes the hidden characters of s, and its invalid bytes, as Go escapes.
func SpellOut(s string, hidden func(rune) bool) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if hidden(r) || (r == utf8.RuneError && size == 1) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Span writes a duration in the one unit that suits it.
func Span(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	default:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	}
}

// Relative writes t as seen from the time of the status: "in 4 min", "9 s ago".
func (s Status) Relative(t time.Time) string {
	if t.After(s.Time) {
		return "in " + Span(t.Sub(s.Time))
	}
	return Span(s.Time.Sub(t)) + " ago"
}

// OldestPending writes how long the oldest pending event has waited.
func (s Status) OldestPending() string {
	return Span(time.Duration(s.OldestPendingSeconds * float64(time.Second)))
}

// OnlyBatching reports whether all the pending events wait to batch.
func (s Status) OnlyBatching() bool {
	return s.Events.Pending > 0 && s.Operations.Batching > 0 && s.OldestPendingSeconds == 0
}

// Advice says what the model's state means for the work, and what to do about
// it. It is empty when the state is ok.
func (s Status) Advice() string {
	probe := "A probe goes out while work waits"
	if s.Model.NextProbe.After(s.Time) {
		probe = "The next probe is " + s.Relative(s.Model.NextProbe)
	}
	switch s.Model.State {
	case "unavailable":
		return "Work is held, and nothing is lost. " + probe + ", and work resumes once one passes."
	case "misconfigured":
		return "Check the key, the credit and the model's name. Work is held, and nothing is lost. " + probe + "."
	case policy.Failing:
		return "Calls are failing. They are retried on the backoff schedule, and nothing is lost."
	case policy.OverAllowance:
		return "This bank has used today's allowance for failed calls, so its failing work moves one call at a time. " +
			"New events still get their turn, and a wake grants the allowance again."
	case "throttled":
		return "The provider asked for a wait. Work resumes " + s.Relative(s.Model.ThrottledUntil) + "."
	case policy.OverBudget:
		return budgetAdvice(s.Model.HeldBy)
	case policy.Paused:
		return pauseAdvice(s.Model.HeldBy)
	default:
		return ""
	}
}
