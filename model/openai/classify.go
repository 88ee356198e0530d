package openai

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/retaind/retaind/policy"
)

// A verdict is a class, with what an operator should know about it.
type verdict struct {
	class  policy.Class
	advice string
}

var (
	noCredit    = verdict{policy.Misconfigured, "the account is out of credit or at its spending limit"}
	badKey      = verdict{policy.Misconfigured, "the API key was refused, or has no access to this model"}
	noModel     = verdict{policy.Misconfigured, "no such model or path; check the model's name and the base URL"}
	notServed   = verdict{policy.Misconfigured, "the server was not started for this kind of request"}
	notOnPlan   = verdict{policy.Misconfigured, "this model is not on the account's plan"}
	badSchema   = verdict{policy.Misconfigured, "the provider does not accept the answer's JSON schema"}
	noRoom      = verdict{policy.Misconfigured, "the room for the answer alone is over the provider's limit; lower RETAIND_LLM_MAX_OUTPUT_TOKENS"}
	redirected  = verdict{policy.Misconfigured, "redirects are not followed; set the base URL to the final address"}
	unknown     = verdict{policy.Misconfigured, "the provider turned the request down"}
	tooLarge    = verdict{policy.TooLarge, "the input is over the provider's limit; if this is frequent, lower RETAIND_LLM_CONTEXT_TOKENS"}
	filtered    = verdict{policy.Refused, "the provider's content filter refused it"}
	invalidJSON = verdict{policy.BadOutput, "the model did not write valid JSON"}
	throttled   = verdict{policy.Throttled, "the provider's rate limit was reached"}
	unavailable = verdict{policy.Unavailable, "the provider is down or overloaded"}
)

const statusCapacityExceeded = 498 // Groq

// Gemini's way to say that a model has no allowance at all.
var zeroLimit = regexp.MustCompile(`\blimit: 0(?:$|[^.\d]|\.(?:$|\D))`)

// judge reads codes, then wordings, then the status, which misleads both ways:
// a 400 can be about money, and a 429 or a 500 about size. "Quota" and
// "billing" prove nothing, as Gemini says both of its per-minute limit.
func (c *complaint) judge() verdict {
	switch {
	case c.hasCode("insufficient_quota", "credit_balance_exhausted", "enforced_spend_limit_reached"),
		slices.ContainsFunc(c.codes, func(code string) bool { return strings.HasSuffix(code, "_spend_limit_exceeded") }):
		return noCredit
	case c.hasCode("api_key_invalid", "invalid_api_key"):
		return badKey
	case c.hasCode("model_not_found"):
		return noModel
	case c.hasCode("not_supported_error"):
		return notServed // llama.cpp's 501
	case c.hasCode("context_length_exceeded", "request_too_large", "exceed_context_size_error"):
		return tooLarge
	case c.hasCode("content_filter", "content_policy_violation", "responsibleaipolicyviolation"), c.moderated:
		return filtered
	case c.hasCode("json_validate_failed"):
		return invalidJSON
	case c.hasCode("capacity_exceeded"):
		return throttled

	case c.says("credit balance is too low", "specified api usage limits"):
		return noCredit
	case c.says("api key not valid"):
		return badKey
	case c.says("invalid schema for response_format"):
		return badSchema
	case c.status == http.StatusTooManyRequests && zeroLimit.MatchString(c.message):
		return notOnPlan
	case c.says("maximum context length is", "exceeds the context window", "request too large for", "prompt is too long",
		"exceed context limit", "exceeds the maximum number of tokens allowed", "context size has been exceeded",
		"exceeds the available context size", "longer than the context length", "exceeds the context length", "is too large to process"):
		return tooLarge
	case c.status == http.StatusForbidden && c.says("requires moderation", "input was flagged"):
		return filtered
	}

	switch c.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return badKey
	case http.StatusNotFound:
		return noModel
	case http.StatusPaymentRequired:
		if c.toldToWait {
			return throttled // OpenRouter's budget for calls in flight
		}
		return noCredit
	case http.StatusRequestEntityTooLarge:
		return tooLarge
	case http.StatusTooManyRequests, statusCapacityExceeded:
		return throttled
	}
	switch {
	case c.status == http.StatusRequestTimeout, c.status >= http.StatusInternalServerError:
		return unavailable
	case c.status < http.StatusBadRequest:
		return redirected
	}
	return unknown
}

var statedLimit = regexp.MustCompile(`(?i)(?:maximum context length is|\bLimit|\d \+ \d+ >) (\d+)`)

// failure classifies c. leastOutput is the room for an answer that even the
// smallest prompt asks for: if that is over the limit, splitting can't help.
func (c *complaint) failure(leastOutput int) *policy.Failure {
	v := c.judge()
	if m := statedLimit.FindStringSubmatch(c.message); v == tooLarge && m != nil {
		if limit, err := strconv.Atoi(m[1]); err == nil && limit <= leastOutput {
			v = noRoom
		}
	}
	code := ""
	if len(c.codes) > 0 {
		code = " " + c.codes[0]
	}
	f := fail(v.class, "HTTP %d%s: %s", c.status, code, v.advice)
	if v.class == policy.Throttled || v.class == policy.Unavailable {
		f.RetryAfter = c.wait
	}
	return f
}

// Providers quote a bad key with its middle starred out.
var keyLike = regexp.MustCompile(`\b(?:sk-|gsk_|AIza)[\w*.-]+|[\w-]*\*{3,}[\w-]*`)

// quote returns the message as one short line with none of the secrets in it.
func (c *complaint) quote(secrets []string) string {
	const maxRunes = 300
	s := c.message
	for _, secret := range secrets {
		s = strings.ReplaceAll(s, secret, "[key]")
	}
	s = keyLike.ReplaceAllString(s, "[key]")
	s = strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if runes := []rune(s); len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "…"
	}
	return s
}
