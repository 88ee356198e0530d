package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// These hold the promise for a program that embeds a worker, with a model of its own.

func TestAConfigThatCouldNotWorkIsRefused(t *testing.T) {
	r := newRig(t)
	for want, edit := range map[string]func(*consumer.Config){
		"a model":         func(c *consumer.Config) { c.Model = nil },
		"namespace":       func(c *consumer.Config) { c.Streams.Namespace = "retain" },
		"Prefix":          func(c *consumer.Config) { c.Streams.Prefix = "agents.*" },
		"Batch":           func(c *consumer.Config) { c.Batch = -1 },
		"Slots":           func(c *consumer.Config) { c.Slots = -1 },
		"timeout":         func(c *consumer.Config) { c.ModelTimeout = -1 },
		"limit":           func(c *consumer.Config) { c.Limits = &policy.Limits{DailyTokens: -1} },
		"BackoffBase":     func(c *consumer.Config) { c.Rules.Policy = policy.Policy{Lease: time.Second} },
		"BackoffCap":      func(c *consumer.Config) { c.Rules.Policy.BackoffCap = 0 },
		"ExtractAttempts": func(c *consumer.Config) { c.Rules.Policy.ExtractAttempts = 0 },
		"AutoReplays":     func(c *consumer.Config) { c.Rules.Policy.AutoReplays = -1 },
	} {
		c := r.config
		edit(&c)
		if _, err := consumer.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestAWorkerWithNoLimitsLeavesTheBudgetAlone(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		limits *policy.Limits
		want   int64
	}{{nil, 20_000_000}, {&policy.Limits{DailyTokens: 5000}, 5000}, {nil, 5000}, {&policy.Limits{}, 0}} {
		r.config.Limits = step.limits
		r.check(r.start().stop())
		r.same("the budget", r.status("").Model.DailyTokens, step.want)
	}
}

// A broken model answers a probe, and fails anything else with what ask returns.
type broken struct {
	memory.Model
	ask func(context.Context) error
}

func (m broken) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	if p.Task == memory.Probe {
		return memory.Answer{}, nil
	}
	return memory.Answer{Usage: memory.Usage{Input: -1000}}, m.ask(ctx)
}

func TestNoErrorOfAModelEscapesTheCap(t *testing.T) {
	for name, ask := range map[string]func(context.Context) error{
		"canceled":    func(context.Context) error { return fmt.Errorf("a watchdog: %w", context.Canceled) },
		"interrupted": func(context.Context) error { return &policy.Failure{Class: policy.Interrupted} },
		"ok":          func(context.Context) error { return &policy.Failure{Class: policy.OK} },
		"no class":    func(context.Context) error { return &policy.Failure{} },
		"not text":    func(context.Context) error { return errors.New("\x00\xff") },
		"a hang":      func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.config.Model, r.config.ModelTimeout = broken{r.config.Model, ask}, 50*time.Millisecond
			r.config.Rules.Policy.AutoReplays = 0
			r.start()
			r.retainTogether("ana", "I like tea.")
			s := r.quiet()
			r.same("the cause", r.event("ana", "I like tea.").Cause, "unavailable")
			r.same("the calls and tokens", []int64{s.Model.CallsToday, s.Model.TokensToday}, []int64{2, 0})
		})
	}
}

func TestNothingIsDoneToABankOrDocumentWithNoName(t *testing.T) {
	r := newRig(t)
	w := r.start()
	r.learn("ana", saying("I like tea."))
	_, noBank := w.ForgetBank(t.Context(), "")
	_, noDocument := w.ForgetDocument(t.Context(), "ana", "")
	for i, err := range []error{
		noBank, noDocument, w.Consolidate(t.Context(), ""), w.DefineMentalModel(t.Context(), "", "me", "Who?"), w.DeleteMentalModel(t.Context(), "", "me"),
	} {
		if err == nil {
			t.Errorf("call %d succeeded", i)
		}
	}
	r.hasFacts("ana", "I like tea.")
	testenv.Eventually(t, "every outcome is published", func() bool { return r.number(`SELECT count(*) FROM outbox`) == 0 })
}
