package wire

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

// A reply is the JSON that a model wrote, without the prose, Markdown fences and
// thinking around it.
type reply struct {
	// objects are the outermost whole objects, in order. A bare array of objects
	// and one object a line both come out as a run of them.
	objects []rawObject
	// broken is set if there is also an object that does not parse.
	broken bool
	// emptyList is set if the model wrote nothing but [].
	emptyList bool
}

type rawObject = map[string]json.RawMessage

var (
	errShape   = errors.New("the answer is JSON of the wrong shape")
	errNotJSON = errors.New("the answer is not a JSON object")

	objectStart = regexp.MustCompile(`^\{\s*"`)
	emptyList   = regexp.MustCompile("^\\s*(?:```(?:json)?)?\\s*\\[\\s*\\]\\s*(?:```)?\\s*$")
)

// readReply finds the JSON in content. An object is always read whole, so what its
// strings contain is never taken for markup.
func readReply(content string) (reply, error) {
	var r reply
	thinking, afterThinking := false, content
	// A false start is read again from its next brace. The allowance keeps that from
	// taking quadratic time.
	allowance := 8 * len(content)
	for rest := content; allowance >= 0; {
		i := strings.IndexAny(rest, "{<")
		if i < 0 {
			break
		}
		rest = rest[i:]
		size := 1
		switch {
		case strings.HasPrefix(rest, "<think>") && len(r.objects) == 0:
			thinking = true
		case strings.HasPrefix(rest, "</think>"):
			r, thinking, afterThinking = reply{}, false, rest[len("</think>"):] // All so far was a draft.
		case rest[0] == '{':
			var object rawObject
			dec := json.NewDecoder(strings.NewReader(rest))
			err := dec.Decode(&object)
			if err == nil {
				size, r.objects = int(dec.InputOffset()), append(r.objects, object)
				break
			}
			r.broken = r.broken || objectStart.MatchString(rest)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				allowance -= int(syntax.Offset)
			} else {
				allowance -= len(rest)
			}
		}
		rest = rest[size:]
	}
	r.emptyList = emptyList.MatchString(afterThinking)
	switch {
	case thinking:
		return r, errors.New("the answer ends before its thinking does")
	case allowance < 0, len(r.objects) == 0 && !r.emptyList:
		return r, errNotJSON
	}
	return r, nil
}

// field returns the value of a key, in any case, or nil. If several objects have
// the key, the longest value wins, as the others are the model quoting the format.
func (r reply) field(key string) (found json.RawMessage) {
	for _, object := range r.objects {
		for name, value := range object {
			if strings.EqualFold(name, key) && len(value) > len(found) {
				found = value
			}
		}
	}
	return found
}

// maxWrappers is how deep the items of an answer are looked for.
const maxWrappers = 3

// readList returns the list that was asked for under key. If the model left the key
// out, its objects are taken for the items, or what they wrap if they have only
// one key. The caller must check that each item has the fields that it needs.
func readList[T any](r reply, key string) ([]T, error) {
	var items list[T]
	if value := r.field(key); value != nil {
		// Null would pass for an empty list, which means "nothing to remember".
		if string(value) == "null" || json.Unmarshal(value, &items) != nil {
			return nil, errShape
		}
		return items, nil
	}
	if r.broken { // The whole objects may be only some of the items.
		return nil, errNotJSON
	}
	objects := r.objects
	for range maxWrappers {
		if len(objects) != 1 || len(objects[0]) != 1 {
			break
		}
		var inner list[rawObject]
		for _, value := range objects[0] {
			// An empty list under some other key does not say "nothing to remember".
			if json.Unmarshal(value, &inner) != nil || len(inner) == 0 {
				return nil, errShape
			}
		}
		objects = inner
	}
	if json.Unmarshal([]byte(marshal(objects)), &items) != nil {
		return nil, errShape
	}
	return items, nil
}

// A list is a JSON array, or one value that stands for an array of one.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' || string(data) == "null" {
		return json.Unmarshal(data, (*[]T)(l))
	}
	*l = make(list[T], 1)
	return json.Unmarshal(data, &(*l)[0])
}
