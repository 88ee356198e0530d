package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/policy"
)

func start(t *testing.T, c sim.Config) (*sim.Server, openai.Config) {
	t.Helper()
	s := sim.New(c)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return s, openai.Config{BaseURL: server.URL + "/v1", Model: "sim", APIKey: "key"}
}

var may30 = time.Date(2026, time.May, 30, 9, 0, 0, 0, time.UTC)

func prompts(text string) []memory.Prompt {
	observations := []memory.Observation{{ID: 70, Text: "Ana: I live in Paris.", StatedAt: may30.AddDate(0, -1, 0)}}
	return []memory.Prompt{
		{Task: memory.Extract, Chunks: []memory.Chunk{{ID: 50, Name: "Ana", Role: "user", Text: text, Time: may30}}},
		{Task: memory.Consolidate, Facts: []memory.Fact{{ID: 60, Text: "Ana: " + text, StatedAt: may30}}, Observations: observations},
		{Task: memory.Refresh, Question: text, Observations: observations},
		{Task: memory.Probe},
	}
}

func class(t *testing.T, m *openai.Model, p memory.Prompt) policy.Class {
	t.Helper()
	_, err := m.Ask(t.Context(), p)
	return policy.Classify(err).Class
}

func TestAnswersAreThoseOfTheBuiltinModel(t *testing.T) {
	t.Parallel()
	_, config := start(t, sim.Config{})
	for _, p := range prompts(`I moved to Rome. My cat <b>"Tom"</b> is 3.`) {
		var answers []memory.Answer
		for _, m := range []memory.Model{builtin.Model{}, openai.New(config)} {
			a, err := m.Ask(t.Context(), p)
			if err == nil {
				a, err = p.Check(a)
			}
			if err != nil {
				t.Fatalf("%s: %v", p.Task, err)
			}
			answers = append(answers, a)
		}
		if diff := cmp.Diff(answers[0], answers[1], cmpopts.IgnoreTypes(memory.Usage{})); diff != "" {
			t.Errorf("%s (-builtin +sim):\n%s", p.Task, diff)
		}
	}
}

func TestAReplyMeetsItsOwnQuestionWhileConversationsInterleave(t *testing.T) {
	t.Parallel()
	s, config := start(t, sim.Config{Record: true})
	night := time.Date(2026, time.April, 10, 1, 0, 0, 0, time.FixedZone("", 8*3600))
	a, err := openai.New(config).Ask(t.Context(), memory.Prompt{
		Task:       memory.Extract,
		Background: []memory.Chunk{{Document: "trips", Role: "assistant", Text: "Have you been to Japan?", Time: may30}},
		Chunks: []memory.Chunk{
			{ID: 51, Document: "sport", Role: "assistant", Text: "When did you last run?", Time: night},
			{ID: 52, Document: "trips", Name: "Ana", Text: "Yes, last spring.", Time: may30},
			{ID: 53, Document: "sport", Name: "Ana", Text: "Yesterday.", Time: night.Add(time.Minute)},
		},
	})
	want := []memory.Fact{
		{Text: "Ana: Yes, last spring. (asked: Have you been to Japan?)", Sources: []int64{52}},
		{Text: "Ana: Yesterday (2026-04-09). (asked: When did you last run?)", Time: night.Add(-25 * time.Hour), Sources: []int64{53}},
	}
	if diff := cmp.Diff(want, a.Facts); diff != "" || err != nil {
		t.Errorf("error %v, diff:\n%s", err, diff)
	}
	if seen := s.Calls()[0].Prompt; seen.Background[0].Document != seen.Chunks[1].Document || !seen.Chunks[2].Time.Equal(night.Add(time.Minute)) {
		t.Errorf("the simulator saw %+v", seen)
	}
}

func TestEveryFaultHasItsClassAndCostsOneCall(t *testing.T) {
	t.Parallel()
	want := map[sim.Fault]policy.Class{
		sim.Unavailable: policy.Unavailable, sim.ServerError: policy.Unavailable, sim.Reset: policy.Unavailable, sim.Hang: policy.Unavailable,
		sim.Throttled: policy.Throttled, sim.BadKey: policy.Misconfigured, sim.NoCredit: policy.Misconfigured, sim.BadRequest: policy.Misconfigured,
		sim.Junk: policy.BadOutput, sim.InventedIDs: policy.BadOutput, sim.CutOff: policy.BadOutput,
		sim.Refused: policy.Refused, sim.TooLarge: policy.TooLarge,
	}
	for _, fault := range sim.Faults {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			s, config := start(t, sim.Config{Fault: fault, Purposes: []memory.Purpose{memory.Extract, memory.Consolidate, memory.Refresh}})
			if fault == sim.Hang {
				config.Timeout = 50 * time.Millisecond
			}
			m := openai.New(config)
			for _, p := range prompts("I like tea.")[:3] {
				before, _ := m.Size(p)
				if got := class(t, m, p); got != want[fault] {
					t.Errorf("%s: got %s, want %s", p.Task, got, want[fault])
				}
				if after, _ := m.Size(p); after != before {
					t.Errorf("%s: the reservation went from %v to %v", p.Task, before, after)
				}
			}
			trials := map[sim.Fault]int{sim.BadRequest: 3}[fault] // A 400 that names nothing is checked with a fixed text.
			if got := s.Stats(); fault != sim.Hang && (got.Calls != 3+trials || got.Faults != 3) {
				t.Errorf("got %+v, want 3 faults and %d other calls", got, trials)
			}
		})
	}
}

func TestUsageNeverPassesTheReservation(t *testing.T) {
	t.Parallel()
	s, config := start(t, sim.Config{Record: true})
	m := openai.New(config)
	for _, text := range []string{"x", strings.Repeat("Go. ", 500), strings.Repeat("我喜欢茶。", 200), strings.Repeat("<\x01\"", 300), strings.Repeat("abcd ", 900)} {
		for _, p := range prompts(text) {
			most, _ := m.Size(p)
			a, err := m.Ask(t.Context(), p)
			if err != nil || a.Usage.Input > most.Input || a.Usage.Output > most.Output || a.Usage.Output == 0 {
				t.Errorf("%s of %.9q: used %v of %v, error %v", p.Task, text, a.Usage, most, err)
			}
			if calls := s.Calls(); calls[len(calls)-1].Usage != a.Usage {
				t.Errorf("billed %v, reported %v", calls[len(calls)-1].Usage, a.Usage)
			}
		}
	}
}

func TestPoisonBreaksOnlyItsPurpose(t *testing.T) {
	t.Parallel()
	_, config := start(t, sim.Config{Poisons: []sim.Poison{sim.ParsePoison("consolidate:refused:BAD")}})
	m := openai.New(config)
	var got []policy.Class
	for _, p := range append(prompts("This is BAD."), prompts("This is fine too.")[1]) {
		got = append(got, class(t, m, p))
	}
	if want := []policy.Class{policy.OK, policy.Refused, policy.OK, policy.OK, policy.OK}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFaultsAreLimitedAsConfigured(t *testing.T) {
	t.Parallel()
	run := func(c sim.Config) (failed []int) {
		_, config := start(t, c)
		m := openai.New(config)
		for i := range 40 {
			if class(t, m, prompts("I like tea.")[i%2*3]) != policy.OK {
				failed = append(failed, i)
			}
		}
		return failed
	}
	if got := run(sim.Config{Fault: sim.Junk, Count: 2, Purposes: []memory.Purpose{memory.Probe}}); !slices.Equal(got, []int{1, 3}) {
		t.Errorf("two probes should fail, got calls %v", got)
	}
	if got := run(sim.Config{Fault: sim.Junk, For: time.Nanosecond}); got != nil {
		t.Errorf("calls %v failed after the outage", got)
	}
	random := sim.Config{Fault: sim.Unavailable, Rate: 0.25, Seed: 7}
	if a, b := run(random), run(random); !slices.Equal(a, b) || len(a) < 4 || len(a) > 18 {
		t.Errorf("a seeded quarter of 40 calls gave %v, then %v", a, b)
	}
}

func TestOnlyLongPromptsOverflowTheContext(t *testing.T) {
	t.Parallel()
	_, config := start(t, sim.Config{ContextTokens: 1000})
	m := openai.New(config)
	short, long := class(t, m, prompts("I like tea.")[0]), class(t, m, prompts(strings.Repeat("I like tea. ", 400))[0])
	if short != policy.OK || long != policy.TooLarge {
		t.Errorf("got %s and %s", short, long)
	}
}

func TestCallsInFlightAreSeenAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	s, config := start(t, sim.Config{Fault: sim.Hang, Record: true})
	m := openai.New(config)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			p := prompts("I like tea.")[0]
			most, _ := m.Size(p)
			if a, err := m.Ask(ctx, p); !errors.Is(err, context.Canceled) || a.Usage != most {
				t.Errorf("got %v and %v, want a cancellation that may cost %v", err, a.Usage, most)
			}
		})
	}
	for tick := time.Tick(time.Millisecond); s.Stats().Peak < 3; {
		<-tick
	}
	for _, c := range s.Calls() {
		if !c.End.IsZero() || !c.Mentions("tea") {
			t.Errorf("got %+v, want an open call about tea", c)
		}
	}
	cancel()
	wg.Wait()
}

func TestControlRouteChangesTheFault(t *testing.T) {
	t.Parallel()
	s, config := start(t, sim.Config{})
	do := func(method, target string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		s.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), method, target, nil))
		return w
	}
	do(http.MethodPut, "/sim?fault=throttled&retry-after=250ms")
	for _, query := range []string{"fault=nope", "rate=2&fault=junk", "rate=0.5", "latency=soon", "colour=red", "poison=", "poison=a:b:c"} {
		if w := do(http.MethodPut, "/sim?"+query); w.Code != http.StatusBadRequest {
			t.Errorf("%s: got %d", query, w.Code)
		}
	}
	_, err := openai.New(config).Ask(t.Context(), memory.Prompt{Task: memory.Probe})
	if f := policy.Classify(err); f.Class != policy.Throttled || f.RetryAfter != 250*time.Millisecond {
		t.Errorf("got %+v", f)
	}
	var stats sim.Stats
	if err := json.Unmarshal(do(http.MethodGet, "/sim").Body.Bytes(), &stats); err != nil || stats != (sim.Stats{Calls: 1, Faults: 1, Peak: 1}) {
		t.Errorf("got %+v, %v", stats, err)
	}
}

func TestTextsThatShareWordsHaveNearEmbeddings(t *testing.T) {
	t.Parallel()
	_, config := start(t, sim.Config{Dimensions: 256})
	v, err := openai.NewEmbedder(config).Embed(t.Context(), []string{"green tea", "Tea, green!", "black tea", "红色汽车"})
	if err != nil {
		t.Fatal(err)
	}
	var got []float32
	for _, other := range v {
		var dot float32
		for i := range 256 {
			dot += v[0][i] * other[i]
		}
		got = append(got, dot)
	}
	if diff := cmp.Diff([]float32{1, 1, 0.5, 0}, got, cmpopts.EquateApprox(0, 1e-5)); diff != "" {
		t.Error(diff)
	}
}

func TestAFilterSeesObservationsAndBackground(t *testing.T) {
	t.Parallel()
	for anywhere, want := range map[bool]policy.Class{false: policy.OK, true: policy.Refused} {
		_, config := start(t, sim.Config{Poisons: []sim.Poison{{Marker: "Paris", Fault: sim.Refused, Anywhere: anywhere}}})
		for _, p := range prompts("I like tea.")[:3] {
			p.Background = []memory.Chunk{{Text: "I live in Paris."}}
			if got := class(t, openai.New(config), p); got != want {
				t.Errorf("%s, anywhere %t: got %s", p.Task, anywhere, got)
			}
		}
	}
}

func TestOnlyTheCurrentKeyIsTaken(t *testing.T) {
	t.Parallel()
	s, config := start(t, sim.Config{APIKey: "key", Record: true})
	m, p := openai.New(config), prompts("I like tea.")[0]
	p.Instructions = "Write in German."
	before := class(t, m, p)
	s.Set(sim.Config{APIKey: "another"})
	if after := class(t, m, p); before != policy.OK || after != policy.Misconfigured {
		t.Errorf("got %s, then %s", before, after)
	}
	if c := s.Calls()[0]; c.Model != "sim" || c.APIKey != "key" || c.Usage.Input == 0 || c.Prompt.Instructions != p.Instructions {
		t.Errorf("the simulator saw %+v", c)
	}
}

func TestAnOutageMaySayHowLongToWait(t *testing.T) {
	t.Parallel()
	for _, wait := range []time.Duration{0, 7 * time.Second} {
		_, config := start(t, sim.Config{Fault: sim.Unavailable, RetryAfter: wait})
		_, chatErr := openai.New(config).Ask(t.Context(), prompts("I like tea.")[0])
		_, embedErr := openai.NewEmbedder(config).Embed(t.Context(), []string{"tea"})
		for _, err := range []error{chatErr, embedErr} {
			if f := policy.Classify(err); f.Class != policy.Unavailable || f.RetryAfter != wait {
				t.Errorf("got %+v, want a wait of %s", f, wait)
			}
		}
	}
}

func TestA400FromEmbeddingsBlamesATextOnlyIfOthersAreTaken(t *testing.T) {
	t.Parallel()
	for want, c := range map[policy.Class]sim.Config{
		policy.Refused:       {Poisons: []sim.Poison{{Marker: "BAD", Purpose: sim.Embed, Fault: sim.BadRequest}}},
		policy.Misconfigured: {Fault: sim.BadRequest},
	} {
		s, config := start(t, c)
		_, err := openai.NewEmbedder(config).Embed(t.Context(), []string{"fine", "BAD"})
		if policy.Classify(err).Class != want || s.Stats().Calls != 2 {
			t.Errorf("got %v after %d calls, want %s", err, s.Stats().Calls, want)
		}
	}
}

func TestARequestWithNoSchemaIsKnownByItsContent(t *testing.T) {
	t.Parallel()
	s, config := start(t, sim.Config{Record: true})
	config.ExtraBody = map[string]any{"response_format": nil}
	for i, p := range prompts("I like tea.") {
		if got := class(t, openai.New(config), p); got != policy.OK || s.Calls()[i].Purpose != p.Task {
			t.Errorf("%s: got %s for a call to %s", p.Task, got, s.Calls()[i].Purpose)
		}
	}
}
