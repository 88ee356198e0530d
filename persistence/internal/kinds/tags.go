package kinds

import (
	"encoding/json"
	"slices"

	"github.com/retaind/retaind/persistence/internal/pg"
)

// sharedTags are the tags that every source of a text has. A fact or an observation
// gets only those, so that a tag filter never shows text from a source without the tag.
type sharedTags struct {
	tags    []string
	started bool
}

func (s *sharedTags) add(source []string) {
	if !s.started {
		s.tags, s.started = slices.Clone(source), true
	}
	s.tags = slices.DeleteFunc(s.tags, func(tag string) bool { return !slices.Contains(source, tag) })
}

// TagsJSON is a set of tags as it is stored: a sorted array, or null for none.
func TagsJSON(tags []string) pg.JSONB {
	if len(tags) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(slices.Compact(slices.Sorted(slices.Values(tags)))) // strings always encode
	return encoded
}
