package openai_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/policy"
)

const noFacts = `{"facts":[]}`

var tea = extraction("My secret is that I like tea.", 1)

func extraction(text string, n int) memory.Prompt {
	return memory.Prompt{Task: memory.Extract, Chunks: slices.Repeat([]memory.Chunk{{ID: 1, Text: text}}, n)}
}

type request struct {
	target string
	header http.Header
	body   string
}

// A provider answers as a test says, and keeps the requests.
type provider struct {
	config openai.Config
	mu     sync.Mutex
	seen   []request
}

func newProvider(t *testing.T, answer func(http.ResponseWriter, request)) *provider {
	t.Helper()
	p := new(provider)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen := request{r.RequestURI, r.Header, string(body)}
		p.mu.Lock()
		p.seen = append(p.seen, seen)
		p.mu.Unlock()
		answer(w, seen)
	}))
	t.Cleanup(server.Close)
	p.config = openai.Config{BaseURL: server.URL, Model: "m"}
	return p
}

func (p *provider) requests() []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

// count is the number of requests that hold text.
func (p *provider) count(text string) int {
	return len(slices.DeleteFunc(p.requests(), func(r request) bool { return !strings.Contains(r.body, text) }))
}

func always(status int, body string) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, _ request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func completion(content string) string {
	return fmt.Sprintf(`{"choices":[{"finish_reason":"stop","message":{"content":%q}}]}`, content)
}

func withUsage(body, usage string) string { return `{"usage":{` + usage + `},` + body[1:] }

func TestRequestNamesItsPurposeAndIgnoresTheEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "leaked")
	t.Setenv("OPENAI_ORG_ID", "leaked")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Mine: leaked")
	p := newProvider(t, always(200, completion(noFacts)))
	for i, key := range []string{"", "mine"} {
		p.config.APIKey = key
		m := openai.New(p.config)
		if _, err := m.Ask(t.Context(), tea); err != nil {
			t.Fatal(err)
		}
		most, _ := m.Size(tea)
		r := p.requests()[i]
		if strings.TrimPrefix(r.header.Get("Authorization"), "Bearer ") != key || strings.Contains(fmt.Sprint(r.header), "leaked") {
			t.Errorf("sent %v", r.header)
		}
		for _, want := range []string{`"name":"extract"`, `"strict":true`, `"enum":["e1"]`, fmt.Sprintf(`"max_tokens":%d`, most.Output)} {
			if !strings.Contains(r.body, want) {
				t.Errorf("no %s in %s", want, r.body)
			}
		}
	}
}

func TestTheBaseURLKeepsItsPathAndQuery(t *testing.T) {
	t.Parallel()
	for base, want := range map[string]string{
		"":                  "/*",
		"/v1":               "/v1/*",
		"/v1/":              "/v1/*",
		"/a%2Fb/v1":         "/a%2Fb/v1/*",
		"/v1?api-version=3": "/v1/*?api-version=3",
	} {
		p := newProvider(t, always(503, ""))
		p.config.BaseURL += base
		_, _ = openai.New(p.config).Ask(t.Context(), tea)
		_, _ = openai.NewEmbedder(p.config).Embed(t.Context(), []string{"tea"})
		for i, path := range []string{"chat/completions", "embeddings"} {
			if r := p.requests()[i]; r.target != strings.Replace(want, "*", path, 1) || r.header.Get("Content-Type") != "application/json" {
				t.Errorf("base %q: asked for %s with %v", base, r.target, r.header)
			}
		}
	}
}

func TestUnsupportedParametersAreLearnedOnce(t *testing.T) {
	t.Parallel()
	dislikes := [][2]string{
		{`"max_tokens"`, `{"error":{"code":"unsupported_parameter","param":"max_tokens"}}`},
		{`"temperature"`, errorBody("unsupported_value", "'temperature' does not support 0.2 with this model")},
		{`"store"`, errorBody("", `Invalid JSON payload received. Unknown name "store": Cannot find field.`)},
		{`"json_schema"`, errorBody("", "This response_format type is unavailable now")},
		{`"json_object"`, errorBody("", "response_format is not supported")},
	}
	p := newProvider(t, func(w http.ResponseWriter, r request) {
		for _, d := range dislikes {
			if strings.Contains(r.body, d[0]) {
				always(400, d[1])(w, r)
				return
			}
		}
		always(200, completion(noFacts))(w, r)
	})
	m := openai.New(p.config)
	for _, want := range []int{len(dislikes) + 1, len(dislikes) + 2} {
		if _, err := m.Ask(t.Context(), tea); err != nil || len(p.requests()) != want {
			t.Fatalf("got %v after %d calls, want %d", err, len(p.requests()), want)
		}
	}
	if last := p.requests()[len(dislikes)].body; !strings.Contains(last, `"max_completion_tokens"`) {
		t.Errorf("the answer has no limit: %s", last)
	}
}

func TestAnErrorThatAdaptingDoesNotEndIsMisconfigured(t *testing.T) {
	t.Parallel()
	p := newProvider(t, always(400, errorBody("unsupported_parameter", "max_tokens")))
	a, err := openai.New(p.config).Ask(t.Context(), tea)
	if policy.Classify(err).Class != policy.Misconfigured || len(p.requests()) != 2 || a.Usage.Total() != 0 {
		t.Errorf("got %v and %v after %d calls", err, a.Usage, len(p.requests()))
	}
}

func TestWhatMayBeBilledIsCounted(t *testing.T) {
	t.Parallel()
	most, _ := openai.New(openai.Config{}).Size(tea)
	for name, c := range map[string]struct {
		answer func(http.ResponseWriter, request)
		want   memory.Usage
	}{
		"reported":        {always(200, withUsage(completion("junk"), `"prompt_tokens":300,"completion_tokens":7`)), memory.Usage{Input: 300, Output: 7}},
		"hidden thinking": {always(200, withUsage(completion(noFacts), `"prompt_tokens":300,"completion_tokens":7,"total_tokens":400`)), memory.Usage{Input: 300, Output: 100}},
		"cached": {always(200, withUsage(completion(noFacts), `"prompt_tokens":300,"prompt_tokens_details":{"cached_tokens":200,"cache_write_tokens":50},`+
			`"completion_tokens":70,"completion_tokens_details":{"reasoning_tokens":60}`)), memory.Usage{Input: 300, CachedInput: 200, CacheWrite: 50, Output: 70, Reasoning: 60}},
		"cached, as Anthropic counts": {always(200, withUsage(completion(noFacts), `"input_tokens":50,"cache_read_input_tokens":200,"cache_creation_input_tokens":50,`+
			`"output_tokens":70,"output_tokens_details":{"thinking_tokens":60}`)), memory.Usage{Input: 300, CachedInput: 200, CacheWrite: 50, Output: 70, Reasoning: 60}},
		"cut off by a 400": {always(400, errorBody("", "max_tokens or model output limit was reached")), most},
		"absent":           {always(200, completion("junk")), memory.Usage{Input: most.Input, Output: 1}},
		"absurd":           {always(200, withUsage(completion("junk"), `"prompt_tokens":-5,"completion_tokens":9000000000000000000`)), memory.Usage{Input: most.Input, Output: 1}},
		"filtered":         {always(400, errorBody("content_filter", "")), memory.Usage{Input: most.Input}},
		"reset":            {func(http.ResponseWriter, request) { panic(http.ErrAbortHandler) }, memory.Usage{Input: most.Input}},
		"408":              {always(408, ""), most},
		"503":              {always(503, ""), memory.Usage{}},
	} {
		if a, _ := openai.New(newProvider(t, c.answer).config).Ask(t.Context(), tea); a.Usage != c.want {
			t.Errorf("%s: got %v, want %v", name, a.Usage, c.want)
		}
	}
}

func TestATimeoutIsUnavailableAndMayBeBilled(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	p := newProvider(t, func(http.ResponseWriter, request) { <-release })
	p.config.Timeout = time.Second
	m := openai.New(p.config)
	most, _ := m.Size(tea)
	if a, err := m.Ask(t.Context(), tea); policy.Classify(err).Class != policy.Unavailable || errors.Is(err, context.Canceled) || a.Usage != most {
		t.Errorf("got %v and %v", err, a.Usage)
	}
}

func TestACallThatNeverLeftIsFree(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	a, err := openai.New(openai.Config{BaseURL: server.URL + "/?key=hunter2"}).Ask(t.Context(), tea)
	if f := policy.Classify(err); f.Class != policy.Misconfigured || strings.Contains(f.Detail, "hunter2") || a.Usage.Total() != 0 {
		t.Errorf("an unknown certificate gave %v and %v", err, a.Usage)
	}
}

func TestAModelThatReasonsGetsAllTheRoom(t *testing.T) {
	t.Parallel()
	p := newProvider(t, always(200, `{"choices":[{"finish_reason":"length","message":{"content":""}}]}`))
	m := openai.New(p.config)
	before, _ := m.Size(tea)
	_, _ = m.Ask(t.Context(), tea)
	after, _ := m.Size(tea)
	byName, _ := openai.New(openai.Config{Model: "openai/o4-mini"}).Size(tea)
	if before.Output > 400 || after.Output != 4096 || byName != after {
		t.Errorf("reserved %v, then %v, and by name %v", before, after, byName)
	}
}

func TestEveryContextTakesAChunkAndHasALimit(t *testing.T) {
	t.Parallel()
	for _, tokens := range []int{2048, 4096, 16384} {
		for _, model := range []string{"plain", "qwen3"} {
			m := openai.New(openai.Config{Model: model, ContextTokens: tokens})
			fits := func(p memory.Prompt) bool { _, ok := m.Size(p); return ok }
			consolidation := memory.Prompt{
				Task:         memory.Consolidate,
				Facts:        slices.Repeat([]memory.Fact{{Text: "Ana lives in Rome."}}, 4),
				Observations: slices.Repeat([]memory.Observation{{Text: "Ana has a cat named Tom."}}, 10),
			}
			if !fits(extraction(strings.Repeat("word ", 600), 1)) || !fits(extraction(strings.Repeat("茶", 1000), 1)) ||
				!fits(extraction("I like green tea.", 10)) || !fits(consolidation) || !fits(memory.Prompt{Task: memory.Probe}) {
				t.Errorf("%s, %d tokens: an ordinary prompt does not fit", model, tokens)
			}
			if fits(extraction("I like green tea.", tokens/20)) || fits(extraction(strings.Repeat("word ", 2*tokens), 1)) {
				t.Errorf("%s, %d tokens: an oversize prompt fits", model, tokens)
			}
		}
	}
}

func TestBackgroundNeverCrowdsOutASingleChunk(t *testing.T) {
	t.Parallel()
	p := newProvider(t, always(200, completion(noFacts)))
	p.config.ContextTokens = 2048
	m := openai.New(p.config)
	prompt := extraction("Yes, last spring.", 1)
	for i := range 40 {
		prompt.Background = append(prompt.Background, memory.Chunk{Text: strings.Repeat("word ", 150) + fmt.Sprintf("Question %d?", i)})
	}
	_, fits := m.Size(prompt)
	if _, err := m.Ask(t.Context(), prompt); err != nil || !fits {
		t.Fatalf("got %v, and fits is %t", err, fits)
	}
	if sent := p.requests()[0].body; !strings.Contains(sent, "Question 39?") || strings.Contains(sent, "Question 30?") {
		t.Errorf("want only the latest background in %s", sent)
	}
}

func TestAListOfPeopleHasRoomForAFactAboutEach(t *testing.T) {
	t.Parallel()
	some := strings.Fields("Ana Bo Cy Di Ed Flo Gus Hal Ida Jo Kim Lu Max Ned")
	for _, people := range []int{14, 60} {
		names := slices.Repeat(some, 5)[:people]
		var facts []string
		for _, name := range names {
			facts = append(facts, `{"events":["e1"],"text":"`+name+` is a member of the user's team.","speaker":"user","when":""}`)
		}
		answer := `{"facts":[` + strings.Join(facts, ",") + `]}`
		p := newProvider(t, always(200, completion(answer)))
		m, prompt := openai.New(p.config), extraction("My team is "+strings.Join(names, ", ")+".", 1)
		a, err := m.Ask(t.Context(), prompt)
		if err != nil || len(a.Facts) != people || strings.Contains(p.requests()[0].body, "maxItems") {
			t.Errorf("got %d facts and %v for %s", len(a.Facts), err, p.requests()[0].body)
		}
		// JSON takes a token for every two or three bytes.
		if most, _ := m.Size(prompt); most.Output < int64(len(answer)/2) {
			t.Errorf("%d tokens may not hold an answer of %d bytes", most.Output, len(answer))
		}
	}
}

func TestSilentTruncationIsWarnedOfOnce(t *testing.T) {
	t.Parallel()
	p := newProvider(t, always(200, withUsage(completion(noFacts), `"prompt_tokens":400,"completion_tokens":5`)))
	var log bytes.Buffer
	p.config.Log = zerolog.New(&log)
	m := openai.New(p.config)
	long := extraction("My secret is that I like tea.", 100)
	for i, prompt := range []memory.Prompt{tea, long, long} {
		_, err := m.Ask(t.Context(), prompt)
		if err != nil || strings.Count(log.String(), "RETAIND_LLM_CONTEXT_TOKENS") != min(i, 1) || strings.Contains(log.String(), "secret") {
			t.Fatalf("call %d: error %v, log %s", i, err, &log)
		}
	}
}

func TestEmbeddingsComeInOrderForTextsOfAnyLength(t *testing.T) {
	t.Parallel()
	// It answers backwards, with the length of each input.
	p := newProvider(t, func(w http.ResponseWriter, r request) {
		var body struct{ Input []string }
		_ = json.Unmarshal([]byte(r.body), &body)
		var data []string
		for i, text := range slices.Backward(body.Input) {
			data = append(data, fmt.Sprintf(`{"index":%d,"embedding":[%d]}`, i, len(text)))
		}
		always(200, `{"data":[`+strings.Join(data, ",")+`]}`)(w, r)
	})
	texts := append(slices.Repeat([]string{"", "abc"}, 40), strings.Repeat("茶", 5000))
	v, err := openai.NewEmbedder(p.config).Embed(t.Context(), texts)
	if err != nil || len(v) != 81 || v[78][0] != 1 || v[79][0] != 3 || v[80][0] != 720 || len(p.requests()) != 2 {
		t.Errorf("got %v, %v", v, err)
	}
}

func TestEmbeddingFailuresHaveClasses(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]policy.Class{
		`{"error":{"code":429}}`:                                             policy.Throttled,
		`{"data":[{"embedding":[1]}]}`:                                       policy.BadOutput,
		`{"data":[{"embedding":[1]},{"embedding":[]}]}`:                      policy.BadOutput,
		`{"data":[{"index":1,"embedding":[1]},{"index":1,"embedding":[1]}]}`: policy.BadOutput,
		`{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`:                   policy.Integrity,
	} {
		_, err := openai.NewEmbedder(newProvider(t, always(200, body)).config).Embed(t.Context(), []string{"a", "b"})
		if policy.Classify(err).Class != want {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}

func TestEmbeddingTokensAreReportedOrEstimated(t *testing.T) {
	t.Parallel()
	const vector = `{"data":[{"embedding":[1]}]}`
	for body, want := range map[string]int64{withUsage(vector, `"prompt_tokens":9`): 9, vector: 2, `{"data":[]}`: 2, `{"error":{"code":503}}`: 0} {
		_, used, _ := openai.NewEmbedder(newProvider(t, always(200, body)).config).EmbedUsage(t.Context(), []string{"hot tea"})
		if used != (memory.Usage{Input: want}) {
			t.Errorf("%s: got %v, want %d", body, used, want)
		}
	}
}
