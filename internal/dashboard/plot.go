package dashboard

import (
	"fmt"
	"strconv"
	"time"

	"github.com/retaind/retaind/internal/view"
)

// A plot is two series as stacked bars. Its lengths are percentages, so that it
// fills any width while its labels keep their size.
type plot struct {
	Title  string
	Unit   string
	Series [2]string
	Totals [2]int64
	Bars   []bar
	Levels []mark // up the side
	Times  []mark // along the foot
}

type bar struct {
	X, Width  float64
	Y, Height [2]float64
	Label     string
}

type mark struct {
	At    float64
	Label string
}

func plots(activity []view.Activity, minutes int) []plot {
	unit := "per minute"
	if minutes > 1 {
		unit = fmt.Sprintf("per %d minutes", minutes)
	}
	period := time.Duration(len(activity)*minutes) * time.Minute
	work := plot{Title: "Throughput", Unit: unit, Series: [2]string{"events extracted", "facts consolidated"}}
	work.draw(activity, period, func(a view.Activity) [2]int64 { return [2]int64{a.Extracted, a.Consolidated} })
	tokens := plot{Title: "Tokens", Unit: unit, Series: [2]string{"input", "output"}}
	tokens.draw(activity, period, func(a view.Activity) [2]int64 { return [2]int64{a.InputTokens, a.OutputTokens} })
	return []plot{work, tokens}
}

func (p *plot) draw(activity []view.Activity, period time.Duration, values func(view.Activity) [2]int64) {
	var highest int64
	for _, a := range activity {
		v := values(a)
		highest = max(highest, v[0]+v[1])
		p.Totals[0] += v[0]
		p.Totals[1] += v[1]
	}
	top := ceiling(highest)
	p.Levels = []mark{{0, short(top)}, {50, short(top / 2)}, {100, "0"}}

	slot := 100 / float64(len(activity))
	for i, a := range activity {
		v, clock := values(a), a.Start.UTC().Format("15:04")
		lower, upper := 100*float64(v[0])/float64(top), 100*float64(v[1])/float64(top)
		p.Bars = append(p.Bars, bar{
			X: slot * (float64(i) + 0.14), Width: slot * 0.72,
			Y: [2]float64{100 - lower, 100 - lower - upper}, Height: [2]float64{lower, upper},
			Label: fmt.Sprintf("%s UTC: %s %s, %s %s", clock, view.Count(v[0]), p.Series[0], view.Count(v[1]), p.Series[1]),
		})
		if a.Start.Truncate(period / 4).Equal(a.Start) {
			p.Times = append(p.Times, mark{slot * (float64(i) + 0.5), clock})
		}
	}
}

// ceiling is the smallest round, even number that is n or more, for the top of an axis.
func ceiling(n int64) int64 {
	for scale := int64(1); ; scale *= 10 {
		for _, round := range []int64{2, 4, 6, 8, 10} {
			if round*scale >= n {
				return round * scale
			}
		}
	}
}

// short writes n in three digits and a suffix.
func short(n int64) string {
	value := float64(n)
	for _, suffix := range []string{"", "k", "M"} {
		if value < 999.5 {
			return strconv.FormatFloat(value, 'g', 3, 64) + suffix
		}
		value /= 1000
	}
	return strconv.FormatFloat(value, 'f', 1, 64) + "B"
}
