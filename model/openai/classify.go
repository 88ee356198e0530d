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

// A diagnosis is a class, with what an operator should know about it.
type diagnosis struct {
	class  policy.Class
	advice string
}

var (
	noCredit    = diagnosis{policy.Misconfigured, "the account is out of credit or at its spending limit"}
	badKey      = diagnosis{policy.Misconfigured, "the API key was refused, or has no access to this model"}
	noModel     = diagnosis{policy.Misconfigured, "no such model or path; check the model's name and the base URL"}
	notServed   = diagnosis{policy.Misconfigured, "the server was not started for this kind of request"}
	notOnPlan   = diagnosis{policy.Misconfigured, "this model is not on the account's plan"}
	badSchema   = diagnosis{policy.Misconfigured, "the provider does not accept the answer's JSON schema"}
	noRoom      = diagnosis{policy.Misconfigured, "the room for the answer alone is over the provider's limit; lower RETAIND_LLM_MAX_OUTPUT_TOKENS"}
	redirected  = diagnosis{policy.Misconfigured, "redirects are not followed; set the base URL to the final address"}
	unknown     = diagnosis{policy.Misconfigured, "the provider turned the request down"}
	tooLarge    = diagnosis{policy.TooLarge, "the input is over the provider's limit; if this is frequent, lower RETAIND_LLM_CONTEXT_TOKENS"}
	filtered    = diagnosis{policy.Refused, "the provider's content filter refused it"}
	invalidJSON = diagnosis{policy.BadOutput, "the model did not write valid JSON"}
	outputLimit = diagnosis{policy.BadOutput, cutOffAdvice}
	throttled   = diagnosis{policy.Throttled, "the provider's rate limit was reached"}
	unavailable = diagnosis{policy.Unavailable, "the provider is down or overloaded"}
)

const cutOffAdvice = "the answer was cut off; check that RETAIND_LLM_CONTEXT_TOKENS is the model's context, and if it reasons, raise RETAIND_LLM_MAX_OUTPUT_TOKENS"

const statusCapacityExceeded = 498 // Groq

// zeroLimit matches Gemini's way to say that a model has no allowance at all.
var zeroLimit = regexp.MustCompile(`\blimit: 0(?:$|[^.\d]|\.(?:$|\D))`)

// diagnose reads the codes, then the wording, and the status last, because a 400
// can be about money and a 429 or a 500 about size. It ignores the words "quota"
// and "billing", which Gemini also uses for its per-minute limit.
func (e *providerError) diagnose() diagnosis {
	switch {
	case e.hasCode("insufficient_quota", "credit_balance_exhausted", "enforced_spend_limit_reached"),
		slices.ContainsFunc(e.codes, func(code string) bool { return strings.HasSuffix(code, "_spend_limit_exceeded") }):
		return noCredit
	case e.hasCode("api_key_invalid", "invalid_api_key"):
		return badKey
	case e.hasCode("model_not_found"):
		return noModel
	case e.hasCode("not_supported_error"):
		return notServed // llama.cpp's 501
	case e.hasCode("context_length_exceeded", "request_too_large", "exceed_context_size_error"):
		return tooLarge
	case e.hasCode("content_filter", "content_policy_violation", "responsibleaipolicyviolation"), e.moderated:
		return filtered
	case e.hasCode("json_validate_failed"):
		return invalidJSON
	case e.hasCode("capacity_exceeded"):
		return throttled

	case e.says("credit balance is too low", "specified api usage limits"):
		return noCredit
	case e.says("api key not valid"):
		return badKey
	case e.says("invalid schema for response_format"):
		return badSchema
	case e.says("model output limit was reached"):
		return outputLimit
	case e.says("grammar compilation rate limit"):
		return throttled
	case e.status == http.StatusTooManyRequests && zeroLimit.MatchString(e.message):
		return notOnPlan
	case e.says("maximum context length is", "exceeds the context window", "request too large for", "prompt is too long",
		"exceed context limit", "exceeds the maximum number of tokens allowed", "context size has been exceeded",
		"exceeds the available context size", "longer than the context length", "exceeds the context length", "is too large to process"):
		return tooLarge
	case e.status == http.StatusForbidden && e.says("requires moderation", "input was flagged"):
		return filtered
	}

	switch e.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return badKey
	case http.StatusNotFound:
		return noModel
	case http.StatusPaymentRequired:
		if e.hasWait {
			return throttled // OpenRouter's budget for calls in flight
		}
		return noCredit
	case http.StatusRequestEntityTooLarge:
		return tooLarge
	case http.StatusTooManyRequests, statusCapacityExceeded:
		return throttled
	}
	switch {
	case e.status == http.StatusRequestTimeout, e.status >= http.StatusInternalServerError:
		return unavailable
	case e.status < http.StatusBadRequest:
		return redirected
	}
	return unknown
}

var statedLimit = regexp.MustCompile(`(?i)(?:maximum context length is|\bLimit|\d \+ \d+ >) (\d+)`)

// failure classifies e. minOutput is the output limit of the smallest possible
// call. If the provider's limit is below that, splitting a batch can't help.
func (e *providerError) failure(minOutput int) *policy.Failure {
	v := e.diagnose()
	if m := statedLimit.FindStringSubmatch(e.message); v == tooLarge && m != nil {
		if limit, err := strconv.Atoi(m[1]); err == nil && limit <= minOutput {
			v = noRoom
		}
	}
	code := ""
	if len(e.codes) > 0 {
		code = " " + e.codes[0]
	}
	f := fail(v.class, "HTTP %d%s: %s", e.status, code, v.advice)
	// Some text can cause a 403, from a firewall, or a 400 that quotes it.
	f.OfAccount = (v == noCredit || v == badKey) &&
		slices.Contains([]int{http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusTooManyRequests}, e.status)
	if v.class == policy.Throttled || v.class == policy.Unavailable {
		f.RetryAfter = e.wait
	}
	return f
}

// Providers quote a bad key with its middle starred out.
var keyLike = regexp.MustCompile(`\b(?:sk-|gsk_|AIza)[\w*.-]+|[\w-]*\*{3,}[\w-]*`)

// quote returns the message as one short line with none of the secrets in it.
func (e *providerError) quote(secrets []string) string {
	const maxRunes = 300
	s := e.message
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
