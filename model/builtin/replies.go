package builtin

import (
	"strings"
	"unicode"
)

// askedMark stands between a short reply and the question that it answers.
const askedMark = " (asked: "

const (
	// maxReplyWords is the length of a fragment such as "In Lisbon with my sister."
	maxReplyWords = 5
	// maxEchoWords is the length of the "I did" in "Yes, I did."
	maxEchoWords     = 3
	maxQuestionBytes = 300
)

var yesOrNo = wordSet(`yes yeah yep no nope 是 是的 对 对的 有 不 不是 没有`)

// isShortReply reports whether a sentence means little without the question before
// it. That is a yes or a no with at most a fragment after it, or a fragment alone.
func isShortReply(sentence string) bool {
	clause, rest := firstClause(sentence)
	answers := yesOrNo[strings.ToLower(strings.TrimFunc(clause, isSeparator))]
	if !answers {
		rest = sentence
	}
	switch words := countWords(rest); {
	case words > maxReplyWords, isQuestion(sentence):
		return false
	case rest == "":
		return true
	case speaksOfSelf(rest):
		return answers && words <= maxEchoWords
	default:
		// "No, thanks." and "Hello, Emily." say nothing.
		return statement(rest) == rest
	}
}

// countWords takes two Chinese characters for a word.
func countWords(s string) int {
	characters := 0
	for _, r := range s {
		if unicode.Is(unicode.Han, r) {
			characters++
		}
	}
	return len(strings.Fields(s)) + characters/2
}

// lastQuestion returns the last question in a turn that is short enough to repeat,
// or "" if there is none.
func lastQuestion(text string) (question string) {
	for s := range splitSentences(text) {
		if isQuestion(s) && len(s) <= maxQuestionBytes {
			question = s
		}
	}
	return question
}
