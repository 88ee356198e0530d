package memory

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A labelRule finds a credential by the words before it, as in "my password is hunter2".
type labelRule struct {
	// keywords are what a label can start with. The pattern is tried only where one stands.
	keywords []string
	// pattern has three groups: the link after the label, a quoted value, and the start of a bare value.
	pattern  func() *regexp.Regexp
	isSecret func(labelled) bool
}

// A labelled is a value that follows a label, with the text around it.
type labelled struct {
	before, link, value, after string
	quoted                     bool
}

// maxLabelledBytes bounds a label with its value, and so the work for each keyword.
const maxLabelledBytes = 320

// labelPattern matches a label, a link such as "=" or "for the router is", and a value.
func labelPattern(label string) func() *regexp.Regexp {
	const (
		verb = `(?:is|was|ist|lautet|es|est|é|è|to)(?: now| still)?`
		link = `(?:\\?["']|\*\*)?(?: (?:for|to|of|on|at|I)(?: [\w.@'-]+){1,4}?)?` +
			`(?:(?: ` + verb + `)?[ \t]*(?::=|=>|[:=：])(?:\*\* )?[ \t]*(?:\r?\n[ \t]*)?| ` + verb + ` | ?[是为為は는—][:：]? ?)| `
		quoted = `\\?["'“‘「\x60]([^\n"'”’」\x60\\]+)\\?["'”’」\x60]`
	)
	return pattern(`^(?i:` + label + `)((?i:` + link + `))(?:` + quoted + `|(\S))`)
}

var labelRules = []labelRule{
	{
		[]string{"pass", "_pass", "pwd", "kennwort", "mot de passe", "contraseña", "senha", "пароль", "Пароль", "密码", "密碼", "パスワード", "비밀번호"},
		labelPattern(`pass(?:word|wd|phrase|code|wort)|_pass|pwd|kennwort|mot de passe|contraseña|senha|пароль|密码|密碼|パスワード|비밀번호`),
		isPassword,
	},
	{
		[]string{"api", "access", "account", "private", "secret", "token", "bearer", "authorization"},
		labelPattern(`(?:api|access|account|private|secret)[ _-]?key(?:_base)?|secret|token|bearer|authorization: basic`),
		isKey,
	},
	{[]string{" pin"}, labelPattern(` pin(?: code| number)?`), isPIN},
}

type keyword struct {
	text string
	rule *labelRule
}

// keywordsByStart is indexed by the low five bits of two bytes, which are the same in either case.
var keywordsByStart = func() *[32][32][]keyword {
	var index [32][32][]keyword
	for i, rule := range labelRules {
		for _, text := range rule.keywords {
			slot := &index[text[0]&31][text[1]&31]
			*slot = append(*slot, keyword{text, &labelRules[i]})
		}
	}
	return &index
}()

func withoutLabelledSecrets(text string) string {
	r := rewrite{text: text}
	for at := 0; at+1 < len(text); at++ {
		for _, k := range keywordsByStart[text[at]&31][text[at+1]&31] {
			if !strings.EqualFold(text[at:min(at+len(k.text), len(text))], k.text) {
				continue
			}
			if start, end := k.rule.find(text, at); start < end {
				r.replace(start, end, secretPlaceholder)
				at = end - 1
				break
			}
		}
	}
	return r.result()
}

// find returns the place of the secret whose label starts at an offset, or 0, 0.
func (rule *labelRule) find(text string, at int) (start, end int) {
	limit := min(at+maxLabelledBytes, len(text))
	m := rule.pattern().FindStringSubmatchIndex(text[at:limit])
	if m == nil {
		return 0, 0
	}
	l := labelled{before: text[max(0, at-24):at], link: text[at+m[2] : at+m[3]], quoted: m[4] >= 0}
	if start, end = at+m[4], at+m[5]; !l.quoted {
		start = at + m[6]
		end = start + len(bareValue(text[start:limit]))
	}
	l.value, l.after = text[start:end], text[end:]
	// After a label with no value, the next line may be another setting.
	isNextSetting := strings.Contains(l.link, "\n") && (strings.HasPrefix(l.after, ":") || strings.Contains(strings.TrimRight(l.value, "="), "="))
	if isNextSetting || standsForAValue().MatchString(l.value) || !rule.isSecret(l) {
		return 0, 0
	}
	return start, end
}

// bareValue returns the value without quotes that a text starts with. It is Latin
// or Cyrillic, because in other scripts the sentence may run on with no space.
func bareValue(text string) string {
	for i, c := range text {
		if c <= ' ' || c == '"' || c == '\'' || c == '`' || c > unicode.MaxASCII && !unicode.In(c, unicode.Latin, unicode.Cyrillic, unicode.Sc) ||
			(c == '&' || c == ';') && nextParameter().MatchString(text[i:]) {
			text = text[:i]
			break
		}
	}
	return strings.TrimRight(text, `.,;:?)}\`)
}

var (
	// nextParameter ends a value in a query or a connection string.
	nextParameter = pattern(`^[&;][A-Za-z_]{2,}=`)
	// standsForAValue matches a placeholder, a variable, a call, a path or a link.
	standsForAValue = pattern(`^(?:[\[{<(=~/]|\$(?:[{(]|[A-Za-z_]+$)|%[s(]|[*x.]+$|[A-Za-z_.]+[(\[]|https?://)`)
	// describesAPassword matches the words that say what a password is like, and not what it is.
	describesAPassword = pattern(`^(?i:\pL*(?:ed|ing|ly|ble|less|[ae]nt|ive|ous|ful|ic|al|ory|ssword)|\d{1,2}[-+]\w*|` +
		`wrong|right|(?:in)?correct|(?:in)?valid|(?:in)?secure|(?:un)?safe|weak|strong|short|long|good|fine|okay|easy|hard|simple|complex|` +
		`empty|blank|gone|lost|stolen|broken|hidden|forgotten|reset|unknown|unique|random|private|secret|same|mine|here|there|that|this|what|` +
		`string|text|null|none|true|false)$`)
	keyValue = pattern(`^[\w+/.~-]{16,}=*$`)
)

// isPassword must tell "my password is hunter2" from "my password is too short".
func isPassword(l labelled) bool {
	word := strings.Trim(l.value, "*!")
	length, hasDigit := utf8.RuneCountInString(word), strings.ContainsFunc(word, unicode.IsDigit)
	switch {
	case length < 4 || describesAPassword().MatchString(word):
		return false
	case l.link == " " || strings.Contains(l.link, "\n"):
		return hasDigit && length >= 6
	case l.quoted || l.link == "=" || hasDigit || strings.ContainsAny(word, "!@#$%^&*+="):
		return true
	case strings.ContainsAny(word, "._"): // a name in a program
		return false
	}
	// A plain word counts if it is very long, or is all that "password:" or "my password is" says.
	isLast := l.after == "" || strings.IndexByte(".\r\n", l.after[0]) >= 0
	isMine := strings.HasSuffix(l.link, " is ") && strings.Contains(" "+strings.ToLower(l.before), " my ")
	return length >= 20 || isLast && (isMine || strings.Contains(l.link, ":"))
}

// isKey asks for a long value with digits, because "token" and "secret" are ordinary words too.
func isKey(l labelled) bool {
	return keyValue().MatchString(l.value) && (strings.ContainsFunc(l.value, unicode.IsDigit) || strings.HasSuffix(l.value, "="))
}

func isPIN(l labelled) bool {
	return l.link != " " && l.link != " to " && len(l.value) >= 4 && strings.Trim(l.value, "0123456789") == ""
}
