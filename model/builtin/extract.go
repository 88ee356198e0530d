package builtin

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/sentences"

	"github.com/retaind/retaind/memory"
)

// maxFactsPerChunk keeps a list of tiny lines from becoming thousands of facts.
const maxFactsPerChunk = 32

// extract keeps each sentence that states something, as "Speaker: sentence".
func extract(background, chunks []memory.Chunk) []memory.Fact {
	previous := map[string]memory.Chunk{} // by document
	for _, c := range background {
		previous[c.Document] = c
	}
	facts := make([]memory.Fact, 0, len(chunks))
	for _, c := range chunks {
		facts = append(facts, extractChunk(c, previous[c.Document])...)
		previous[c.Document] = c
	}
	return facts
}

// extractChunk returns the facts of c, which may be a reply to the turn before it.
func extractChunk(c, before memory.Chunk) (facts []memory.Fact) {
	speaker := speakerOf(c)
	mayReply := speakerOf(before) != speaker
	for sentence := range splitSentences(c.Text) {
		s, asked := statement(sentence), ""
		if mayReply && isShortReply(sentence) {
			if question := lastQuestion(before.Text); question != "" {
				s, asked = sentence, askedMark+question+")"
			}
		}
		mayReply = false // Only the first sentence answers.
		if s == "" || c.Role == "assistant" && !isConcrete(s) {
			continue
		}
		s, when := resolveDates(s, c.Time)
		if len(facts) == maxFactsPerChunk {
			facts[len(facts)-1].Text += " " + s
			continue
		}
		if speaker != "" {
			s = speaker + speakerMark + s
		}
		facts = append(facts, memory.Fact{Text: s + slotLabel(s) + asked, Time: when, Sources: []int64{c.ID}})
	}
	return facts
}

func speakerOf(c memory.Chunk) string { return cmp.Or(c.Name, c.Role) }

const speakerMark = ": "

var titles = []string{"Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "Mt.", "vs.", "e.g."}

// splitSentences follows Unicode's rules, but does not stop at "Dr." or at the
// number of a list item.
func splitSentences(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for it := sentences.FromString(text); it.Next(); {
			s := strings.TrimSpace(text[start:it.End()])
			numbering := len(s) <= 3 && strings.TrimLeft(s, "0123456789") == "."
			if it.End() < len(text) && (numbering || slices.Contains(titles, s[strings.LastIndexByte(s, ' ')+1:])) {
				continue
			}
			if start = it.End(); s != "" && !yield(s) {
				return
			}
		}
	}
}

// statement returns what s states, without pleasantries before it or a
// question after it. It may be nothing.
func statement(s string) string {
	for s != "" {
		clause, rest := firstClause(s)
		if !isPleasantry(clause) {
			break
		}
		if s = rest; isAddress(s) {
			return ""
		}
	}
	if !isQuestion(s) {
		return s
	}
	// "I have a cat, what should I feed it?" says something before it asks.
	if i := strings.LastIndexAny(s, ",，"); i >= 0 && speaksOfSelf(s) {
		return s[:i]
	}
	return ""
}

// firstClause cuts s at its first comma.
func firstClause(s string) (clause, rest string) {
	i := strings.IndexAny(s, ",，")
	if i < 0 {
		return s, ""
	}
	_, size := utf8.DecodeRuneInString(s[i:])
	return s[:i], strings.TrimSpace(s[i+size:])
}

// isAddress reports whether s is only a name, as is left of "Hello, Emily."
func isAddress(s string) bool {
	return len(s) <= 16 && strings.Count(s, " ") <= 1 && isCapitalized(s) && !speaksOfSelf(s)
}

func speaksOfSelf(s string) bool { return hasAnyPrefix(s, "I ", "I'", "I’", "My ", "We ", "我") }

func isQuestion(s string) bool {
	s = strings.TrimRight(s, "!！。 ")
	return strings.HasSuffix(s, "?") || strings.HasSuffix(s, "？") || strings.HasSuffix(s, "؟") || strings.HasSuffix(s, "吗")
}

var (
	pleasantWords = wordSet(`hello hi hey there good morning afternoon evening night bye goodbye see you later soon
		ok okay alright yes yeah yep no nope sure well oh ah hmm hm um wow haha lol please sorry welcome you're
		thanks thank so very much a lot again too great nice cool fine awesome right really of course got it
		that that's sounds to meet problem`)
	pleasantChinese = []string{
		"你好", "您好", "大家好", "早上好", "下午好", "晚上好", "晚安", "再见", "好的", "是的", "对的", "没错", "当然", "没问题",
		"不客气", "太好了", "太棒了", "明白了", "知道了", "很高兴认识你", "听起来", "不错", "嗯", "哦", "哈", "嗨", "哇", "啊", "呀", "吧", "好", "对",
	}
)

func isPleasantry(clause string) bool {
	if hasAnyPrefix(clause, "Thank you for you", "thank you for you", "Thanks for you", "thanks for you",
		"Thank you for the", "thank you for the", "Thanks for the", "thanks for the", "谢谢", "非常感谢", "感谢你", "多谢") {
		return len(clause) < 48 // a longer one goes on to say something
	}
	for word := range strings.FieldsFuncSeq(clause, isSeparator) {
		for trimmed := word[0] >= utf8.RuneSelf; trimmed; {
			i := slices.IndexFunc(pleasantChinese, func(p string) bool { return strings.HasPrefix(word, p) })
			if trimmed = i >= 0; trimmed {
				word = word[len(pleasantChinese[i]):]
			}
		}
		if word != "" && !pleasantWords[strings.ToLower(word)] {
			return false
		}
	}
	return true
}

// isConcrete reports whether an assistant's sentence names something or says what
// the assistant did. Its other sentences are mostly encouragement.
func isConcrete(s string) bool {
	s = strings.TrimLeft(s, "0123456789.、) ")
	if strings.ContainsAny(s, "0123456789\"“《") || hasAnyPrefix(s, "我已", "已为", "已经为") {
		return true
	}
	for _, subject := range []string{"I have ", "I've ", "I’ve ", "I "} {
		if rest, ok := strings.CutPrefix(s, subject); ok {
			verb, _, _ := strings.Cut(rest, " ")
			return actionVerbs[verb]
		}
	}
	return false
}

var actionVerbs = wordSet(`added booked canceled cancelled changed created deleted filed fixed issued moved opened
	ordered paid refunded removed reserved saved scheduled sent set updated`)

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '\'' }

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}

// lowerASCII keeps every byte in its place, so an index into the result is one into s.
func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}
