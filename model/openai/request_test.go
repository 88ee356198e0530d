package openai_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/policy"
)

// dislikes answers a 400 that names nothing to each request that holds text.
func dislikes(text string) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, r request) {
		if strings.Contains(r.body, text) {
			always(400, `[{"error":{"code":400,"message":"Request contains an invalid argument."}}]`)(w, r)
			return
		}
		always(200, withUsage(completion(noFacts), `"prompt_tokens":40,"completion_tokens":5`))(w, r)
	}
}

func TestA400ThatNamesNothingFindsTheLeastPlainRequestThatWorks(t *testing.T) {
	t.Parallel()
	for disliked, kept := range map[string]string{
		`"store"`: `"json_schema"`, `"temperature"`: `"json_schema"`, `"json_schema"`: `"json_object"`, `"response_format"`: `"max_tokens"`,
	} {
		p := newProvider(t, dislikes(disliked))
		m := openai.New(p.config)
		if a, err := m.Ask(t.Context(), tea); err != nil || a.Usage != (memory.Usage{Input: 80, Output: 10}) {
			t.Fatalf("%s: got %v, and %v for a trial and an answer", disliked, err, a.Usage)
		}
		before := len(p.requests())
		if _, err := m.Ask(t.Context(), tea); err != nil || len(p.requests()) != before+1 || !strings.Contains(p.requests()[before].body, kept) {
			t.Errorf("%s: the next call got %v with %v", disliked, err, p.requests()[before:])
		}
	}
}

func TestA400ThatNoPlainerRequestEndsSendsTheTextOnceAndChangesNothing(t *testing.T) {
	t.Parallel()
	for disliked, want := range map[string]struct{ requests, tokens int }{"secret": {2, 45}, "messages": {5, 0}} {
		p := newProvider(t, dislikes(disliked))
		m := openai.New(p.config)
		for call := 1; call <= 2; call++ {
			a, err := m.Ask(t.Context(), tea)
			if policy.Classify(err).Class != policy.Misconfigured || p.count("secret") != call || len(p.requests()) != call*want.requests || a.Usage.Total() != int64(want.tokens) {
				t.Fatalf("%s: got %v and %v after %d requests", disliked, err, a.Usage, len(p.requests()))
			}
		}
		if sent := p.requests(); sent[0].body != sent[want.requests].body {
			t.Errorf("%s: the request became %s", disliked, sent[want.requests].body)
		}
	}
}

func TestTheExtraBodyAddsReplacesAndRemovesButCannotRaiseTheBill(t *testing.T) {
	t.Parallel()
	p := newProvider(t, always(200, completion(noFacts)))
	p.config.ExtraBody = map[string]any{"service_tier": "flex", "temperature": 1, "response_format": nil, "max_tokens": 99999, "n": 5, "model": "dear"}
	m := openai.New(p.config)
	if _, err := m.Ask(t.Context(), tea); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{
		`"service_tier":"flex"`: 1, `"temperature":1`: 1, `"store":false`: 1, `"model":"m"`: 1, "response_format": 0, "99999": 0, `"n":`: 0,
	} {
		if p.count(text) != want {
			t.Errorf("want %s %d times in %s", text, want, p.requests()[0].body)
		}
	}
}

func TestARotatedKeyIsSentAtOnceAndIsAnotherIdentity(t *testing.T) {
	t.Parallel()
	p := newProvider(t, always(200, completion(noFacts)))
	var key string
	p.config.APIKeyFunc = func() string { return key }
	p.config.BaseURL += "/v1?token=hunter3"
	m := openai.New(p.config)
	ids := map[string]bool{}
	for i, next := range []string{"hunter1", "hunter2", "hunter1"} {
		key = next
		_, err := m.Ask(t.Context(), tea)
		identity := memory.IdentityOf(m)
		ids[identity.ID] = true
		if err != nil || p.requests()[i].header.Get("Authorization") != "Bearer "+key || identity.Model != "m" || strings.Contains(identity.ID+identity.Name, "hunter") {
			t.Errorf("got %v from %+v, with %v", err, identity, p.requests()[i].header)
		}
	}
	for _, other := range []openai.Config{
		{BaseURL: p.config.BaseURL, Model: "other", APIKey: key}, {Model: "m", APIKey: key},
		{Model: "m", APIKey: key, ExtraBody: map[string]any{"service_tier": "flex"}},
	} {
		ids[memory.IdentityOf(openai.New(other)).ID] = true
	}
	if len(ids) != 5 {
		t.Errorf("two keys, another model, another URL and another tier have the ids %v", ids)
	}
}

func TestInstructionsFollowAConstantPrefixApartFromRememberedText(t *testing.T) {
	t.Parallel()
	const steering = "Keep no health data."
	for _, prompt := range []memory.Prompt{tea, {Task: memory.Consolidate, Facts: []memory.Fact{{Text: "A secret."}}}} {
		p := newProvider(t, always(503, ""))
		m := openai.New(p.config)
		steered := prompt
		steered.Instructions, steered.Observations = steering, []memory.Observation{{Text: "Another secret."}}
		var sent [2]struct{ Messages []struct{ Content string } }
		for i, prompt := range []memory.Prompt{prompt, steered} {
			_, _ = m.Ask(t.Context(), prompt)
			if err := json.Unmarshal([]byte(p.requests()[i].body), &sent[i]); err != nil {
				t.Fatal(err)
			}
		}
		system, user := sent[1].Messages[0].Content, sent[1].Messages[1].Content
		if !strings.HasPrefix(system, sent[0].Messages[0].Content) || !strings.HasSuffix(system, steering) || strings.Contains(system, "secret") || strings.Contains(user, steering) {
			t.Errorf("%s: sent %+v", prompt.Task, sent[1])
		}
		steered.Observations = nil
		less, _ := m.Size(prompt)
		if more, _ := m.Size(steered); more.Input <= less.Input {
			t.Errorf("%s: reserved %v with instructions, and %v without", prompt.Task, more, less)
		}
	}
}
