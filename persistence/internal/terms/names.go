package terms

import (
	"slices"
	"strings"
)

// Names reports whether text names a person: by the whole name in any case, or
// by its first word with the capital that the name has.
func Names(text, name string) bool {
	var wanted []string
	for word, unspaced := range words(fold(name)) {
		if unspaced {
			return len(word) > len("猫") && strings.Contains(fold(text), word)
		}
		wanted = append(wanted, word)
	}
	var said []string
	for word := range words(fold(text)) {
		said = append(said, word)
	}
	if len(wanted) == 0 || functionWords[wanted[0]] && len(wanted) == 1 || !slices.Contains(said, wanted[0]) {
		return false
	}
	first := strings.Fields(name)[0]
	if !functionWords[wanted[0]] && first != strings.ToLower(first) && strings.Contains(text, first) {
		return true
	}
	// "will" in lower case is not Will.
	return !questionWords[wanted[0]] && strings.Contains(" "+strings.Join(said, " ")+" ", " "+strings.Join(wanted, " ")+" ")
}
