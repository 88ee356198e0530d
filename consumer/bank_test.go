package consumer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/persistence"
)

// fields are those of a JSON event.
type fields map[string]any

func (f fields) String() string {
	encoded, err := json.Marshal(map[string]any(f))
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func appending(document string, f fields) fields {
	f["document_id"] = document
	return f
}

func replacing(document string, f fields) fields {
	f["update_mode"] = "replace"
	return appending(document, f)
}

func saying(content string) fields { return fields{"content": content} }

// chat is a conversation whose turns have no role, so each is its own fact.
func chat(turns ...string) fields { return fields{"messages": turns} }

func (r *rig) send(bank string, events ...fields) {
	r.t.Helper()
	for _, event := range events {
		r.retain(bank, event.String())
	}
}

// learn sends each event, and waits until all that follows from it is done.
func (r *rig) learn(bank string, events ...fields) {
	r.t.Helper()
	for _, event := range events {
		r.send(bank, event)
		r.settle()
	}
}

// forget erases a document, or the bank if none is named.
func (r *rig) forget(w *running, bank, document string) persistence.Forgotten {
	r.t.Helper()
	if document == "" {
		return must(w.ForgetBank(r.t.Context(), bank))(r.t)
	}
	return must(w.ForgetDocument(r.t.Context(), bank, document))(r.t)
}

// delivery is the message that the broker stamped at the given time.
func delivery(bank string, published time.Time, event fields) persistence.Delivery {
	d := persistence.Delivery{Identity: published.String(), Published: published}
	d.Parsed = memory.Parse(memory.Message{Bank: memory.EncodeBank(bank), Body: []byte(event.String()), Identity: d.Identity})
	return d
}

// handIn does intake's part, in an order and at times that no broker can be made to keep.
func (r *rig) handIn(deliveries ...persistence.Delivery) {
	r.t.Helper()
	rules := r.config.Rules
	rules.DedupWindow = 24 * time.Hour
	for _, request := range must(r.store.Writer(rules).Intake(r.t.Context(), deliveries))(r.t).Requests {
		r.request(request.Kind, request.Bank)
	}
}

func (r *rig) column(sql string, args ...any) []string {
	r.t.Helper()
	return must(pgx.CollectRows(must(r.db.Query(r.t.Context(), sql, args...))(r.t), pgx.RowTo[string]))(r.t)
}

func (r *rig) sameSet(what string, got, want []string) {
	r.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) same(what string, got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) hasFacts(bank string, want ...string) {
	r.t.Helper()
	r.sameSet("the facts of "+bank, r.column(`SELECT text FROM facts WHERE bank = $1`, bank), want)
}

func (r *rig) believes(bank string, want ...string) {
	r.t.Helper()
	r.sameSet("the observations of "+bank, r.column(`SELECT text FROM observations WHERE bank = $1 AND superseded_by IS NULL`, bank), want)
}

// observation is the current one with that text.
func (r *rig) observation(bank, text string) view.Observation {
	r.t.Helper()
	for _, o := range must(r.read().ListObservations(r.t.Context(), view.Filter{Bank: bank, Limit: 500}))(r.t).Items {
		if o.Text == text {
			return o
		}
	}
	r.t.Fatalf("%s has no observation %q", bank, text)
	return view.Observation{}
}

// extracted is the chunks that the provider was sent, after its first so many extractions.
func (r *rig) extracted(skip int) (texts []string) {
	for _, call := range r.calls(memory.Extract, "")[skip:] {
		for _, chunk := range call.Prompt.Chunks {
			texts = append(texts, chunk.Text)
		}
	}
	return texts
}

// announced waits for the outbox to empty, and returns the data of the bank's outcomes of a type.
func (r *rig) announced(bank, kind string) (data []map[string]any) {
	r.t.Helper()
	testenv.Eventually(r.t, "the outbox is empty", func() bool { return r.number(`SELECT count(*) FROM outbox`) == 0 })
	stream := must(r.js.Stream(r.t.Context(), "RETAIND_OUTCOMES"))(r.t)
	for sequence := range stream.CachedInfo().State.LastSeq {
		var o struct {
			Type string
			Bank string `json:"bank_id"`
			Data map[string]any
		}
		r.check(json.Unmarshal(must(stream.GetMsg(r.t.Context(), sequence+1))(r.t).Data, &o))
		if o.Bank == bank && o.Type == kind {
			data = append(data, o.Data)
		}
	}
	return data
}

// A puppet is the builtin model, but for what its script changes in each answer.
type puppet struct {
	builtin.Model
	script func(memory.Prompt, *memory.Answer) error

	mu      sync.Mutex
	prompts []memory.Prompt
	holds   map[memory.Purpose]chan struct{}
}

func (r *rig) usePuppet(script func(memory.Prompt, *memory.Answer) error) *puppet {
	p := &puppet{script: script, holds: map[memory.Purpose]chan struct{}{}}
	r.config.Model = p
	return p
}

func (p *puppet) Ask(ctx context.Context, prompt memory.Prompt) (memory.Answer, error) {
	p.mu.Lock()
	p.prompts = append(p.prompts, prompt)
	hold := p.holds[prompt.Task]
	delete(p.holds, prompt.Task)
	p.mu.Unlock()
	if hold != nil {
		select {
		case <-hold:
		case <-ctx.Done():
		}
	}
	answer, err := p.Model.Ask(ctx, prompt)
	if err == nil && p.script != nil {
		err = p.script(prompt, &answer)
	}
	return answer, err
}

func (p *puppet) asked(task memory.Purpose) []memory.Prompt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.prompts), func(prompt memory.Prompt) bool { return prompt.Task != task })
}

// duringCall runs cause, and then meanwhile while the next call of the task is in flight.
func (r *rig) duringCall(p *puppet, task memory.Purpose, cause, meanwhile func()) {
	r.t.Helper()
	before, hold := len(p.asked(task)), make(chan struct{})
	defer close(hold)
	p.mu.Lock()
	p.holds[task] = hold
	p.mu.Unlock()
	cause()
	testenv.Eventually(r.t, "the model is asked to "+string(task), func() bool { return len(p.asked(task)) > before })
	meanwhile()
}

// series returns n sentences of one form.
func series(format string, n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}
