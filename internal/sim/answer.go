package sim

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
)

// writeAnswer writes a as a model would. Its ids are those of [ReadPrompt].
func writeAnswer(purpose memory.Purpose, a memory.Answer) string {
	switch purpose {
	case memory.Refresh:
		return compactJSON(object{"answer": a.Text})
	case memory.Reflect:
		return compactJSON(object{"sources": ids("o", a.Sources...), "answer": a.Text})
	case memory.Consolidate:
		changes := make([]object, len(a.Changes))
		for i, c := range a.Changes {
			changes[i] = object{"facts": ids("f", c.Facts...), "observations": ids("o", c.Observations...), "action": c.Action, "outdated_by": "none", "text": c.Text}
			if c.OutdatedBy != 0 {
				changes[i]["outdated_by"] = ids("f", c.OutdatedBy)[0]
			}
		}
		return compactJSON(object{"changes": changes})
	default:
		facts := make([]object, len(a.Facts))
		for i, f := range a.Facts {
			facts[i] = object{"events": ids("e", f.Sources...), "text": f.Text, "speaker": f.Speaker, "when": ""}
			if !f.Time.IsZero() {
				facts[i]["when"] = f.Time.Format(time.DateOnly)
			}
		}
		return compactJSON(object{"facts": facts})
	}
}

// ids spells positions as a prompt does, such as e1 for the first event.
func ids(prefix string, positions ...int64) []string {
	spelled := make([]string, len(positions))
	for i, position := range positions {
		spelled[i] = prefix + strconv.FormatInt(position, 10)
	}
	return spelled
}

func compactJSON(v object) string {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err) // v holds only strings.
	}
	return strings.TrimSuffix(out.String(), "\n")
}
