package wire

import (
	"encoding/json"
	"errors"
	"strings"
)

// findField returns key's value in the JSON object that content holds, maybe
// among prose, fences and thinking. An object is always read whole, so what
// its strings contain is never taken for markup. Of several, the longest
// value wins: the others are the model quoting the format.
func findField(content, key string) (json.RawMessage, error) {
	var found json.RawMessage
	sawObject, thinking := false, false
	// A false start is read again from its next brace, which must not get quadratic.
	allowance := 8 * len(content)
	for rest := content; allowance >= 0; {
		i := strings.IndexAny(rest, "{<")
		if i < 0 {
			break
		}
		rest = rest[i:]
		size := 1
		switch {
		case strings.HasPrefix(rest, "<think>") && found == nil:
			thinking = true
		case strings.HasPrefix(rest, "</think>"):
			found, sawObject, thinking = nil, false, false // drafts
		case rest[0] == '{':
			var object map[string]json.RawMessage
			dec := json.NewDecoder(strings.NewReader(rest))
			err := dec.Decode(&object)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				allowance -= int(syntax.Offset)
			} else if err != nil {
				allowance -= len(rest)
			} else {
				size, sawObject = int(dec.InputOffset()), true
				if len(object[key]) > len(found) {
					found = object[key]
				}
			}
		}
		rest = rest[size:]
	}
	switch {
	case thinking:
		return nil, errors.New("the answer ends before its thinking does")
	case allowance < 0, !sawObject:
		return nil, errors.New("the answer is not a JSON object")
	case found == nil:
		return nil, errShape
	}
	return found, nil
}
