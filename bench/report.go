package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"
)

type report struct {
	Machine string         `json:"machine"`
	Runs    int            `json:"runs"`
	Quick   bool           `json:"quick"`
	Workers map[string]int `json:"workers"`
	Rows    []result       `json:"rows"`
}

// A result is what one row came to.
type result struct {
	Row     string    `json:"row"`
	Work    string    `json:"work"`
	Figures []*figure `json:"figures"`
	Notes   []string  `json:"notes,omitempty"`
	Error   string    `json:"error,omitempty"`
	Seconds float64   `json:"seconds"`
}

// A figure is the median of its runs.
type figure struct {
	Name   string    `json:"name"`
	Unit   string    `json:"unit"`
	Value  float64   `json:"value"`
	Runs   []float64 `json:"runs"`
	Target string    `json:"target,omitempty"`
	Met    *bool     `json:"met,omitempty"`
}

// add records one run's value of the named figure.
func (r *result) add(name, unit string, value float64) *figure {
	f := r.figure(name)
	if f == nil {
		f = &figure{Name: name, Unit: unit}
		r.Figures = append(r.Figures, f)
	}
	f.Runs = append(f.Runs, value)
	sorted := slices.Sorted(slices.Values(f.Runs))
	f.Value = (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
	return f
}

func (r *result) figure(name string) *figure {
	if i := slices.IndexFunc(r.Figures, func(f *figure) bool { return f.Name == name }); i >= 0 {
		return r.Figures[i]
	}
	return nil
}

// ratio adds the quotient of two figures' medians.
func (r *result) ratio(name, above, below string) *figure {
	return r.add(name, "×", r.figure(above).Value/r.figure(below).Value)
}

func (r *result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (f *figure) atLeast(bound float64) { f.judge("at least", bound, f.Value >= bound) }
func (f *figure) atMost(bound float64)  { f.judge("at most", bound, f.Value <= bound) }
func (f *figure) under(bound float64)   { f.judge("under", bound, f.Value < bound) }

func (f *figure) judge(relation string, bound float64, met bool) {
	f.Target, f.Met = fmt.Sprintf("%s %g", relation, bound), &met
}

func (r report) printHead(out io.Writer) {
	fmt.Fprintf(out, "%s\nWorkers: %s. Runs: %d, shown as median (lowest to highest).\n", r.Machine, spellWorkers(r.Workers), r.Runs)
	if r.Quick {
		fmt.Fprintln(out, "With -quick the sizes are too small to judge by.")
	}
}

func (r *result) print(out io.Writer) {
	fmt.Fprintf(out, "\n%s: %s [took %.0f s]\n", r.Row, r.Work, r.Seconds)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, f := range r.Figures {
		var spread, verdict string
		if len(f.Runs) > 1 {
			spread = "(" + number(slices.Min(f.Runs)) + " to " + number(slices.Max(f.Runs)) + ")"
		}
		if f.Met != nil {
			verdict = "target " + f.Target + ": " + map[bool]string{true: "met", false: "MISSED"}[*f.Met]
		}
		fmt.Fprintf(table, "  %s\t%s %s\t%s\t%s\n", f.Name, number(f.Value), f.Unit, spread, verdict)
	}
	table.Flush()
	for _, note := range r.Notes {
		fmt.Fprintln(out, " ", note)
	}
	if r.Error != "" {
		fmt.Fprintln(out, "  FAILED:", r.Error)
	}
}

// number keeps three significant digits, or all that are before the point.
func number(x float64) string {
	if x >= 100 || x == math.Trunc(x) {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
