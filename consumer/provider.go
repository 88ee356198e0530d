package consumer

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// A provider is a model or an embedder that this worker calls. Each has a breaker of its
// own, which it shares with the workers that have the same [memory.Identity].
type provider struct {
	// Either model or embedder is set.
	model    memory.Model
	embedder memory.Embedder
	// role is its field in the configuration.
	role string
	// kinds are those that it serves.
	kinds     []policy.Kind
	rules     persistence.Rules
	probeSize memory.Usage
	// recheck asks for the fleet to be read again now.
	recheck signal
	// wanted is set once a question has found it down, and until it is back.
	wanted atomic.Bool
	// account changes when the provider's key is rotated.
	account atomic.Pointer[account]
}

// An account is a provider under one key.
type account struct {
	memory.Identity
	*persistence.Writer
}

// addProviders sets the providers that extract, and those that consolidate, each in order of preference.
func (w *Worker) addProviders() {
	c := w.config
	rules := c.Rules
	if c.Fallback != nil {
		rules.Policy = rules.Policy.WithFallback()
	}
	w.extractors = []*provider{w.newProvider(&provider{role: "Model", model: c.Model, rules: rules})}
	w.consolidators = []*provider{w.extractors[0]}
	if c.Consolidator != nil {
		w.consolidators[0] = w.newProvider(&provider{role: "Consolidator", model: c.Consolidator, rules: rules})
	}
	if c.Fallback != nil {
		fallback := w.newProvider(&provider{role: "Fallback", model: c.Fallback, rules: c.Rules})
		w.extractors, w.consolidators = append(w.extractors, fallback), append(w.consolidators, fallback)
	}
	if c.Embedding.Embedder != nil {
		rules = c.Rules
		rules.InputPrice, rules.OutputPrice = 0, 0 // those are the language model's
		w.embedder = w.newProvider(&provider{role: "Embedding", embedder: c.Embedding.Embedder, rules: rules, probeSize: embeddingSize(probeTexts)})
	}
}

func (w *Worker) newProvider(p *provider) *provider {
	p.recheck = newSignal()
	if p.model != nil {
		p.probeSize, _ = p.model.Size(memory.Prompt{Task: memory.Probe})
	}
	w.identify(p)
	w.providers = append(w.providers, p)
	return p
}

// identify brings a provider's account up to date, and reports whether it has changed.
func (w *Worker) identify(p *provider) bool {
	var source any = p.model
	if p.model == nil {
		source = p.embedder
	}
	identity := memory.IdentityOf(source)
	if identity.ID == identity.Name { // it is known only by its type, which another may share
		identity.ID += " " + p.role
	}
	if was := p.account.Load(); was != nil && was.Identity == identity {
		return false
	}
	rules := p.rules
	rules.Provider = identity
	if price, listed := w.config.Prices[identity.Model]; listed {
		rules.Price, rules.InputPrice, rules.OutputPrice = price, 0, 0
	}
	p.account.Store(&account{identity, w.store.Writer(rules)})
	return true
}

// kindsOf returns the kinds that an account serves. It may have several roles, as when the
// consolidator is also the fallback.
func (w *Worker) kindsOf(a *account) (kinds []policy.Kind) {
	for _, p := range w.providers {
		if p.account.Load().ID == a.ID {
			kinds = append(kinds, p.kinds...)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// guard makes a panic in a model or an embedder the failure of that call. The panic's
// value may hold remembered text, so only its type is told.
func (w *Worker) guard(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			w.log.Error().Bytes("stack", debug.Stack()).Msgf("a model panicked with a %T", value)
			err = &policy.Failure{Class: policy.Unavailable, Detail: fmt.Sprintf("the model panicked with a %T; the worker's log has the stack", value)}
		}
	}()
	return call()
}

// call makes a call that has been admitted, and records how it went.
func (w *Worker) call(ctx context.Context, p *provider, call *persistence.Call) {
	if p.model != nil {
		call.Answer, call.Failure = w.callModel(ctx, p, call.Prompt)
		return
	}
	texts := probeTexts
	if call.Prompt.Task != memory.Probe {
		texts = textsOf(call.Tasks)
	}
	call.Vectors, call.Answer.Usage, call.Failure = w.callEmbedder(ctx, texts, w.config.ModelTimeout)
}

func textsOf(tasks []*persistence.Task) []string {
	texts := make([]string, len(tasks))
	for i, task := range tasks {
		texts[i] = task.Text
	}
	return texts
}
