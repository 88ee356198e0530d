package dashboard

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/internal/view"
)

func TestBarsStackToScaleUnderARoundTop(t *testing.T) {
	t.Parallel()
	got := plots([]view.Activity{{}, {InputTokens: 3000, OutputTokens: 1500}, {}, {InputTokens: 600}}, 1)
	quiet, tokens := got[0], got[1]
	for name, pair := range map[string][2]any{
		"levels":       {tokens.Levels, []mark{{0, "6k"}, {50, "3k"}, {100, "0"}}},
		"heights":      {tokens.Bars[1].Height, [2]float64{50, 25}},
		"tops":         {tokens.Bars[1].Y, [2]float64{50, 25}},
		"totals":       {tokens.Totals, [2]int64{3600, 1500}},
		"quiet levels": {quiet.Levels, []mark{{0, "2"}, {50, "1"}, {100, "0"}}},
		"short":        {[]string{short(999), short(999_499), short(999_500), short(12_345_678)}, []string{"999", "999k", "1M", "12.3M"}},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}
