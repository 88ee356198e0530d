package builtin

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A slot is something of which a subject has only one at a time, such as a home.
// A new value for a slot contradicts the old one.
type slot struct{ subject, kind string }

var slotPhrases = []struct {
	kind string
	// label is the one wording that every fact of this kind gets, so that a
	// search for "moved to Rome" finds "live in Paris".
	label   string
	phrases []string
}{
	{"home", "lives in ", []string{"live in ", "lives in ", "living in ", "moved to ", "moved back to ", "relocated to ", "based in "}},
	{"employer", "works at ", []string{"work at ", "works at ", "working at ", "work for ", "works for ", "working for ", "new job at "}},
	{"name", "name is ", []string{"name is "}},
	{"email", "email is ", []string{"email is ", "email address is "}},
	{"phone", "phone number is ", []string{"phone number is "}},
	{"color", "favorite color is ", []string{"favorite color is ", "favourite colour is "}},
	{"home", "住在", []string{"住在", "搬到了", "搬回了", "搬去了", "搬到"}},
	{"employer", "就职于", []string{"就职于", "入职了", "跳槽到了"}},
	{"name", "名字是", []string{"名字是", "名字叫"}},
}

// readSlot finds the slot that a fact's or an observation's text fills.
func readSlot(text string) (s slot, value, label string) {
	text, _, _ = strings.Cut(text, askedMark) // A question claims nothing.
	speaker, sentence, ok := strings.Cut(text, speakerMark)
	if !ok {
		speaker, sentence = "user", text
	}
	lower := lowerASCII(sentence)
	for _, kind := range slotPhrases {
		for _, phrase := range kind.phrases {
			i := strings.Index(lower, phrase)
			if i < 0 || isASCIILetter(lower, i) && isASCIILetter(lower, i-1) {
				continue
			}
			subject, value := readSubject(sentence[:i], speaker), readValue(sentence[i+len(phrase):], kind.kind)
			if subject != "" && value != "" {
				return slot{strings.ToLower(subject), kind.kind}, value, kind.label
			}
		}
	}
	return slot{}, "", ""
}

// slotLabel is what to append to text so that it holds its slot's label.
func slotLabel(text string) string {
	_, value, label := readSlot(text)
	if value == "" || strings.Contains(text, label) || strings.Contains(text, strings.Replace(label, "s ", " ", 1)) {
		return ""
	}
	return " (" + label + value + ")"
}

var (
	firstPerson = wordSet(`i i'm i've my we we're we've`)
	neutral     = wordSet(`am is are has have now just recently currently still actually also finally started got a and but so`)
	vague       = wordSet(`he she it they you his her their your our the this that who if when`)
)

// readSubject reads the words before a slot's phrase. It accepts only the
// speaker or a proper name: "my sister", "I used to" and "I don't" are none.
func readSubject(before, speaker string) string {
	if i := strings.LastIndexAny(before, ",，"); i >= 0 && !hasAnyPrefix(before, "If ", "When ", "如果") {
		before = strings.TrimLeft(before[i:], ",，")
	}
	if rest, ok := strings.CutPrefix(before, "我"); ok {
		if hasOnly(rest, "们的现在目前已经最近刚") {
			return speaker
		}
		return ""
	}
	var names []string
	self := false
	for word := range strings.FieldsSeq(strings.ReplaceAll(before, "’", "'")) {
		switch lower := strings.ToLower(word); {
		case firstPerson[lower]:
			self = true
		case neutral[lower]:
		case isCapitalized(word) && !vague[lower]:
			names = append(names, strings.TrimSuffix(word, "'s"))
		default:
			return ""
		}
	}
	if !self {
		return strings.Join(names, " ")
	}
	if len(names) > 0 {
		return ""
	}
	return speaker
}

// readValue reads the words after a slot's phrase. A place or an employer must
// be a proper name, or "I live in hope" would be a change of address.
func readValue(after, kind string) string {
	if i := strings.IndexAny(after, ",;!(，。；！"); i >= 0 {
		after = after[:i]
	}
	if r, _ := utf8.DecodeRuneInString(after); unicode.Is(unicode.Han, r) {
		return strings.TrimRight(after, "了啦. ")
	}
	words := strings.Fields(strings.TrimPrefix(after, "the "))
	n := 0
	if kind == "home" || kind == "employer" || kind == "name" {
		for n < len(words) && isCapitalized(words[n]) && words[n] != "I" {
			n++
		}
	} else {
		for n < len(words) && !neutral[words[n]] {
			n++
		}
	}
	return strings.TrimRight(strings.Join(words[:n], " "), ".")
}

func isCapitalized(word string) bool {
	r, _ := utf8.DecodeRuneInString(word)
	return unicode.IsUpper(r)
}

func hasOnly(s, runes string) bool { return strings.Trim(s, runes) == "" }
