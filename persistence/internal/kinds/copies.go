package kinds

import (
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// Copies keeps one copy of each text that many rows repeat. The items of a message each have
// its context and its tags, which may be far larger than their own words. The zero value is ready.
type Copies struct {
	tags, contexts map[string]string
	encoded        map[string]pg.JSONB
}

// Load makes the context of a subject that has just been read readable, and shares it and the tags.
func (c *Copies) Load(rules *queue.Rules, s *Subject) {
	s.Context = shared(&c.contexts, s.Context, rules.Readable)
	for i, tag := range s.Tags {
		s.Tags[i] = shared(&c.tags, tag, func(tag string) string { return tag })
	}
}

// TagsJSON is the function of that name, with one result for equal tags.
func (c *Copies) TagsJSON(tags []string) pg.JSONB {
	if len(tags) == 0 {
		return nil
	}
	return shared(&c.encoded, string(pg.Digest(tags...)), func(string) pg.JSONB { return TagsJSON(tags) })
}

func shared[V any](known *map[string]V, key string, build func(string) V) V {
	value, ok := (*known)[key]
	if !ok {
		if *known == nil {
			*known = map[string]V{}
		}
		value = build(key)
		(*known)[key] = value
	}
	return value
}
