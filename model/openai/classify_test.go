package openai_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/policy"
)

// errorBody echoes the user's text, as providers may.
func errorBody(code, message string) string {
	return fmt.Sprintf(`{"error":{"code":%q,"message":%q}}`, code, message+" (secret)")
}

func viaOpenRouter(upstream string) string {
	return fmt.Sprintf(`{"error":{"code":400,"message":"Provider returned error","metadata":{"raw":%q}}}`, upstream)
}

func TestEveryProviderErrorHasItsClass(t *testing.T) {
	t.Parallel()
	const geminiQuota = "You exceeded your current quota, please check your plan and billing details."
	type row struct {
		status int
		body   string
	}
	for class, rows := range map[policy.Class][]row{
		policy.Misconfigured: {
			{401, ""}, {403, `"forbidden"`}, {404, "<html>secret</html>"}, {418, errorBody("the user's secret", "Unheard of")}, {302, ""},
			{429, `{"error":{"type":"insufficient_quota","code":null}}`},
			{429, errorBody("credit_balance_exhausted", "")},
			{429, errorBody("project_spend_limit_exceeded", "")},
			{429, `{"type":"error","error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`},
			{429, `[{"error":{"code":429,"message":"` + geminiQuota + ` Metric: requests, limit: 0, model: m","status":"RESOURCE_EXHAUSTED"}}]`},
			{400, errorBody("", "Invalid schema for response_format 'extract': 'oneOf' is not permitted")},
			{400, errorBody("", "Your credit balance is too low")},
			{400, errorBody("", "You have reached your specified API usage limits")},
			{400, `[{"error":{"code":400,"details":[{"reason":"API_KEY_INVALID"}]}}]`},
			{402, errorBody("", "Insufficient Balance")},
			{429, errorBody("rate_limit_exceeded", "Request too large for m on tokens per min (TPM): Limit 200, Requested 900.")},
			{400, errorBody("context_length_exceeded", "This model's maximum context length is 256 tokens.")},
			{400, `{"error":{"message":"No","input":"my prompt is too long, secret"}}`},
			{501, `{"error":{"code":501,"type":"not_supported_error"}}`},
			{200, `{"error":{"code":402,"message":"secret"}}`},
		},
		policy.TooLarge: {
			{400, errorBody("context_length_exceeded", "")},
			{400, `{"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400}`},
			{400, errorBody("", "Your input exceeds the context window")},
			{429, errorBody("rate_limit_exceeded", "Request too large for m on tokens per min (TPM): Limit 6000, Requested 9000.")},
			{413, errorBody("rate_limit_exceeded", "Request too large for m (TPM)")}, {413, "<html>"},
			{400, errorBody("", "prompt is too long: 9 tokens > 8 maximum")},
			{400, errorBody("", "input length and max_tokens exceed context limit: 199000 + 4096 > 200000")},
			{400, `[{"error":{"message":"The input token count exceeds the maximum number of tokens allowed"}}]`},
			{400, `{"error":{"code":400,"type":"exceed_context_size_error"}}`},
			{500, errorBody("", "Context size has been exceeded.")},
			{500, errorBody("", "input (902 tokens) is too large to process")},
			{400, viaOpenRouter(errorBody("context_length_exceeded", ""))},
			{400, viaOpenRouter(`[{"error":{"message":"The input exceeds the maximum number of tokens allowed"}}]`)},
			{400, viaOpenRouter("prompt is too long, secret")},
			{400, `{"error":"the prompt is longer than the context length"}`},
		},
		policy.Refused: {
			{400, errorBody("content_filter", "")}, {400, viaOpenRouter(errorBody("content_filter", ""))},
			{403, `{"error":{"code":403,"metadata":{"reasons":["x"],"flagged_input":"secret"}}}`},
			{200, `{"choices":[{"finish_reason":"stop","message":{"content":null,"refusal":"secret"}}]}`},
			{200, `{"choices":[{"finish_reason":"content_filter","message":{}}]}`},
		},
		policy.BadOutput: {
			{200, `{"choices":[{"finish_reason":"length","message":{"content":"{\"facts\":[]}"}}]}`},
			{200, `{"choices":[{"finish_reason":"length","message":{"content":null}}]}`},
			{400, errorBody("", "Could not finish the message because max_tokens or model output limit was reached.")},
			{400, `{"error":{"code":"json_validate_failed","failed_generation":"secret"}}`},
			{200, completion("")}, {200, completion("secret")}, {200, strings.Repeat(" ", 16<<20) + completion(noFacts)},
		},
		policy.Throttled: {
			{429, ""}, {429, errorBody("rate_limit_exceeded", "Rate limit reached: Limit 200, Used 190")},
			{429, `[{"error":{"code":429,"message":"` + geminiQuota + ` limit: 0.5","status":"RESOURCE_EXHAUSTED"}}]`},
			{400, errorBody("", "Grammar compilation rate limit exceeded")},
			{498, errorBody("capacity_exceeded", "")},
			{200, `{"error":{"code":429}}`},
		},
		policy.Unavailable: {
			{408, ""}, {500, "null"}, {502, "<html>secret</html>"}, {529, errorBody("overloaded_error", "")},
			{503, errorBody("", "Loading model")}, {503, `{"error":"server busy"}`},
			{200, `{"error":{"message":"secret"}}`}, {200, `{"choices":[{"error":{"code":502}}]}`},
			{200, `{"choices":[{"finish_reason":"error"}]}`}, {200, `{"choices":[]}`}, {200, "<html>secret</html>"},
		},
		policy.OK: {
			{200, `{"error":null,"choices":[{"message":{"content":"{\"facts\":[]}","refusal":null}}],"usage":"none"}`},
			{200, `{"choices":[{"message":{"content":[{"type":"text","text":"{\"facts\":[]}"}]}}]}`},
		},
	} {
		for _, r := range rows {
			p := newProvider(t, always(r.status, r.body))
			_, err := openai.New(p.config).Ask(t.Context(), tea)
			if f := policy.Classify(err); f.Class != class || strings.Contains(f.Detail, "secret") || p.count("secret") != 1 {
				t.Errorf("%d %.200s: got %v after %d calls, want %s", r.status, r.body, err, p.count("secret"), class)
			}
		}
	}
}

func TestOnlyABadKeyOrNoCreditIsPutDownToTheAccount(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		body   string
		want   bool
	}{
		{401, "", true}, {402, "", true}, {429, `{"error":{"code":"insufficient_quota"}}`, true}, {403, "", false},
		{400, `{"error":{"message":"bad input: credit balance is too low"}}`, false},
	} {
		_, err := openai.New(newProvider(t, always(c.status, c.body)).config).Ask(t.Context(), tea)
		if f := policy.Classify(err); f.Class != policy.Misconfigured || f.OfAccount != c.want {
			t.Errorf("%+v: got %+v", c, f)
		}
	}
}

func TestThrottlingSaysHowLongToWait(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status            int
		ms, seconds, body string
		want              time.Duration
	}{
		{429, "250", "9", "", 250 * time.Millisecond},
		{429, "-1", "1.5", "", 1500 * time.Millisecond},
		{429, "NaN", "-3", "", 0},
		{429, "", "1e300", "", time.Hour},
		{429, "", time.Now().AddDate(0, 0, 1).UTC().Format(http.TimeFormat), "", time.Hour},
		{429, "", "Mon, 02 Jan 2006 15:04:05 GMT", "", 0},
		{429, "", "", `[{"error":{"details":[{"links":[]},{"retryDelay":"37s"}]}}]`, 37 * time.Second},
		{402, "", "2", "", 2 * time.Second},
	} {
		p := newProvider(t, func(w http.ResponseWriter, r request) {
			w.Header().Set("Retry-After-Ms", c.ms)
			w.Header().Set("Retry-After", c.seconds)
			always(c.status, c.body)(w, r)
		})
		_, err := openai.New(p.config).Ask(t.Context(), tea)
		if f := policy.Classify(err); f.Class != policy.Throttled || f.RetryAfter != c.want {
			t.Errorf("%+v: got %+v", c, f)
		}
	}
}

func TestOnlyAProbeQuotesTheProviderAndNeverTheKey(t *testing.T) {
	t.Parallel()
	p := newProvider(t, always(400, `{"error":"Prompt is too long for hunter2 or sk-ab***yz\n\u001b[2J`+strings.Repeat("!", 5000)+`"}`))
	p.config.APIKey = "hunter2"
	_, err := openai.New(p.config).Ask(t.Context(), memory.Prompt{Task: memory.Probe})
	f := policy.Classify(err)
	if f.Class != policy.Misconfigured || !strings.Contains(f.Detail, "too long for [key] or [key] [2J!") || len(f.Detail) > 500 {
		t.Errorf("got %+v", f)
	}
}

func TestNoSecretOfTheEndpointIsQuoted(t *testing.T) {
	t.Parallel()
	p := newProvider(t, func(w http.ResponseWriter, r request) {
		_, password, _ := (&http.Request{Header: r.header}).BasicAuth()
		plain, _ := url.QueryUnescape(r.target)
		always(401, fmt.Sprintf(`{"error":"No: %s. %s %s %s"}`, r.header.Get("Authorization"), password, r.target, plain))(w, r)
	})
	host := strings.TrimPrefix(p.config.BaseURL, "http://")
	for _, c := range []openai.Config{
		{BaseURL: "http://" + host, APIKey: "hunter2 "},
		{BaseURL: "http://me:hunter2@" + host},
		{BaseURL: "http://hunter2@" + host},
		{BaseURL: "http://" + host + "/v1?v=1&key=hunter2%2B"},
	} {
		_, err := openai.New(c).Ask(t.Context(), memory.Prompt{Task: memory.Probe})
		said := policy.Classify(err).Detail
		if !strings.Contains(said, "[key]") || strings.Contains(said, "hunter2") || strings.Contains(said, "Basic ") && !strings.Contains(said, "Basic [key]") {
			t.Errorf("%+v: %s", c, said)
		}
	}
}
