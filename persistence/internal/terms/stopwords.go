package terms

import "strings"

// functionWords are neither indexed nor searched for.
var functionWords = set(`a an the and or but if so as than then that this these those there
	of to in on at by for from with into about
	am is are was were be been being do does did has have had having
	i me my you your he him his she her it its we our they them their
	s d m ll re ve`)

// questionWords frame a question, but may also be what a text is about ("The
// Who", "Will", "US"). They are indexed, and count for little in a query.
var questionWords = set(`what which who whom whose when where why how
	can could will would shall should might must us
	any anything some something ever once also just very really please
	tell told say said know remember recall remind mention mentioned`)

// isParticle reports whether a character is a Chinese pronoun or particle. Most
// are also parts of words (目的, 酒吧), so only a pair of them is ignored.
func isParticle(char string) bool {
	const particles = "的了吗呢吧啊呀么我你您他她它们是在和有这那个过也都就很"
	return char != "" && strings.Contains(particles, char)
}

// questionPhrases blanks out what frames a Chinese question.
var questionPhrases = func() *strings.Replacer {
	var blanks []string
	for phrase := range strings.FieldsSeq(`什么时候 为什么 什么 怎么样 怎么 怎样 如何 哪里 哪儿 哪些 哪个 哪 谁
		多少 是不是 有没有 是否 请问 告诉 还记得 记得 知道 曾经 提到 提过 说过 关于 一下
		什麼 怎麼 哪裡 誰 請問 告訴 記得 嗎`) {
		blanks = append(blanks, phrase, " ")
	}
	return strings.NewReplacer(blanks...)
}()

func set(list string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		members[word] = true
	}
	return members
}
