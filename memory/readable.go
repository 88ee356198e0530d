package memory

import (
	"bytes"
	"strings"
)

// The tags around the block of memories that retaind writes for a prompt.
const (
	openMemoryTag  = "<retaind-memory>"
	closeMemoryTag = "</retaind-memory>"
)

// maxReadableRounds keeps [Readable] linear. Real text needs two rounds at most.
const maxReadableRounds = 8

// Readable returns what a model, the search index and recall may see of a text:
//
//   - Each <retaind-memory> block is removed, so that recalled memories are not
//     remembered again. The result is empty if the text holds nothing else.
//   - Data URLs and long base64 become a placeholder, such as [image].
//   - If mask is set, each credential becomes [secret]. They are found by their
//     form or their label, so some are missed; docs/events.md says which.
//
// All other text stays byte for byte. Readable takes linear time, and changes
// nothing in its own result. Call it before [Split], which could cut a key in two.
func Readable(text string, mask bool) string {
	// Taking one thing out can expose another, so repeat until nothing changes.
	for range maxReadableRounds {
		next := withoutBinary(withoutMemoryBlocks(text))
		if mask {
			next = withoutSecrets(next)
		}
		if next == text {
			return text
		}
		text = next
	}
	return binaryPlaceholder // The text was built to keep changing.
}

// withoutMemoryBlocks puts one line end in place of each block and the space around it.
// A tag with no partner stays, as the text around it is then the user's own.
func withoutMemoryBlocks(text string) string {
	if !strings.Contains(text, closeMemoryTag) {
		return text
	}
	const space = " \t\r\n"
	kept := make([]byte, 0, len(text))
	var opened []int // where in kept the blocks start that are not closed yet
	for text != "" {
		if rest, closes := strings.CutPrefix(text, closeMemoryTag); closes && len(opened) > 0 {
			last := len(opened) - 1
			kept, opened, text = bytes.TrimRight(kept[:opened[last]], space), opened[:last], strings.TrimLeft(rest, space)
			if len(kept) > 0 && text != "" {
				kept = append(kept, '\n')
			}
			continue
		}
		if strings.HasPrefix(text, openMemoryTag) {
			opened = append(opened, len(kept))
		}
		kept, text = append(kept, text[0]), text[1:]
	}
	return string(kept)
}

// A rewrite replaces parts of a text, from left to right. It copies nothing unless there is one.
type rewrite struct {
	text   string
	out    []byte
	copied int
}

func (r *rewrite) replace(start, end int, with string) {
	r.out, r.copied = append(append(r.out, r.text[r.copied:start]...), with...), end
}

func (r *rewrite) result() string {
	if r.copied == 0 {
		return r.text
	}
	return string(r.out) + r.text[r.copied:]
}

// A byteSet is a set of ASCII letters, digits and some other bytes.
type byteSet [256]bool

func alphanumericAnd(others string) *byteSet {
	var set byteSet
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789" + others) {
		set[c] = true
	}
	return &set
}

// skip returns the first offset from at on whose byte is not in the set.
func (s *byteSet) skip(text string, at int) int {
	for at < len(text) && s[text[at]] {
		at++
	}
	return at
}
