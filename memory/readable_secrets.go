package memory

import (
	"regexp"
	"strings"
	"sync"
)

// The rules for credentials are retaind's own. A scanner for source code, such as
// gitleaks, would add dozens of modules to every program that imports this package,
// and would still miss "My password is hunter2".

const secretPlaceholder = "[secret]"

// withoutSecrets masks the credentials that show by their form, and then those that have a label.
func withoutSecrets(text string) string {
	if strings.Contains(text, "PRIVATE KEY") {
		text = privateKey().ReplaceAllLiteralString(text, secretPlaceholder)
	}
	if strings.Contains(text, "@") && strings.Contains(text, "://") {
		text = urlPassword().ReplaceAllString(text, "${1}"+secretPlaceholder+"@")
	}
	return withoutLabelledSecrets(withoutTokens(text))
}

// pattern compiles on first use, so that a program which masks nothing pays nothing.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	// The body of a long key is already a placeholder. A key may be cut off before its last line.
	privateKey = pattern(`-----BEGIN[ A-Z0-9]* PRIVATE KEY(?: BLOCK)?-----(?:` +
		`(?:-?[^-])*(?:[A-Za-z0-9+/]{32}|` + regexp.QuoteMeta(binaryPlaceholder) + `)(?:-?[^-])*-----END[ A-Z0-9]*-----|` +
		`(?:(?:\s|\\[rn])+[A-Za-z0-9+/=]{32,})+)`)
	urlPassword = pattern(`(://[\w.%+~@-]*:)[^[:^graph:]/?"'<>]+@`)

	token = pattern(`\b(?:` + strings.Join([]string{
		`sk-(?:[\w-]*[A-Za-z0-9]{20}|(?:proj|ant|svcacct|admin)-[\w-]{32})`, // OpenAI, Anthropic and their likes
		`(?:gsk_|xai-|pplx-|hf_|r8_)[A-Za-z0-9]{30}`,                        // Groq, xAI, Perplexity, Hugging Face, Replicate
		`(?:AKIA|ASIA)[A-Z0-9]{16}\b`,                                       // AWS
		`AIza[\w-]{35}|ya29\.[\w.-]{30}[\w.-]*\w|GOCSPX-[\w-]{28}`,          // Google
		`gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{30}`,                       // GitHub
		`gl(?:pat|rt|dt|ptt)-[\w-]{20}`,                                     // GitLab
		`(?:xox[abeprs]|xapp)-\d[\w-]{15}`,                                  // Slack
		`(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16}`,                     // Stripe, webhooks
		`npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40}|dckr_pat_[\w-]{20}`,          // package registries
		`(?:shp(?:at|ca|pa|ss)_|do[opr]_v1_|dapi)[a-f0-9]{32}`,              // Shopify, DigitalOcean, Databricks
		`SG\.[\w-]{22}\.[\w-]{43}`,                                          // SendGrid
		`hv[sb]\.[\w-]{24}|AGE-SECRET-KEY-1\w{58}`,                          // Vault, age
		`S[AOU][A-Z2-7]{56}\b`,                                              // NATS seeds
		`eyJ[\w-]{8,}\.eyJ[\w-]{8,}(?:\.[\w-]+)?`,                           // JSON Web Tokens
	}, "|") + `)[\w-]*`)
	tokenBytes = alphanumericAnd("_-.")
)

// minTokenBytes is the length of the shortest token. Few words are as long, so few are tested.
const minTokenBytes = 20

// withoutTokens masks the keys and tokens that their issuers mark with a prefix.
func withoutTokens(text string) string {
	r := rewrite{text: text}
	for at := 0; at < len(text); at++ {
		start := at
		if at = tokenBytes.skip(text, at); at-start < minTokenBytes {
			continue
		}
		if start > 0 && text[start-1] == '\\' && strings.IndexByte("nrt", text[start]) >= 0 {
			start++ // an escape, as in pasted JSON
		}
		for _, found := range token().FindAllStringIndex(text[start:at], -1) {
			r.replace(start+found[0], start+found[1], secretPlaceholder)
		}
	}
	return r.result()
}
