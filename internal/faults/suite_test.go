//go:build integration && unix

package faults

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/view"
)

// A size is how much a run does.
type size struct{ events, banks, faults, perMessage int }

var (
	shortRun = size{events: 1700, banks: 12, faults: (len(faults) + 1) / 2, perMessage: 20}
	longRun  = size{events: 50_000, banks: 500, faults: 100, perMessage: 120}

	long   = flag.Bool("long", false, "make long runs, with no race detector")
	runs   = flag.Int("runs", 2, "how many runs, with one seed after another; those with an odd seed have a batch wait")
	seed   = flag.Uint64("seed", 0, "the first seed of the events and faults; 0 draws one")
	keep   = flag.Bool("keep", false, "keep the logs even of a run that passes")
	plain  = flag.Bool("plain", false, "leave out embeddings and webhooks, which are half of a run's work")
	custom size
)

func TestMain(m *testing.M) {
	flag.IntVar(&custom.events, "events", 0, "how many events, in place of the run's own number")
	flag.IntVar(&custom.banks, "banks", 0, "how many banks")
	flag.IntVar(&custom.faults, "faults", 0, "how many faults")
	_ = flag.Set("test.parallel", "8") // the tests mostly wait; the flag exists, and can still be given
	flag.Parse()
	var err error
	if programs = os.Getenv(programsVariable); programs == "" {
		if programs, err = os.MkdirTemp("", "retaind-programs-"); err == nil {
			defer os.RemoveAll(programs)
			err = build(!*long)
		}
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// hurried is the default policy with its waits scaled down.
var hurried = rules{
	lease: 2 * time.Second, backoff: 300 * time.Millisecond, backoffCap: 1200 * time.Millisecond,
	timeout: 5 * time.Second, drain: 300 * time.Millisecond, attempts: 2, autoReplays: 2, maxInFlight: 16,
}

const (
	// faultEvery is the time between faults, if the machine keeps up.
	faultEvery = time.Second
	// batchWait is long enough that most faults find some work waiting.
	batchWait = time.Second
	// bankBudget is enough for a bank with a hundred events, and not for the greedy one.
	bankBudget = 80_000
	// lastTokens is what the fleet is left when its own budget is tried.
	lastTokens = 8000
)

// A run is a cluster under a workload and faults.
type run struct {
	*cluster
	size     size
	messages []message
	// sent counts the messages that publishers have taken up, and over the faults that have ended.
	sent, over atomic.Int64
	aside      sync.WaitGroup
	journal    *os.File
	struck     map[string]int // the faults that have ended, by name
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	s := shortRun
	if *long {
		s = longRun
	}
	s.events, s.banks, s.faults = cmp.Or(custom.events, s.events), cmp.Or(custom.banks, s.banks), cmp.Or(custom.faults, s.faults)
	first := cmp.Or(*seed, 1+rand.Uint64N(1e9))
	// Not t.Log, which a timeout would swallow.
	fmt.Printf("%d runs from seed %d, each of %d events, %d banks and %d faults\n", *runs, first, s.events, s.banks, s.faults)
	for seed := first; seed < first+uint64(*runs); seed++ {
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
			t.Parallel() // a run often waits for its faults
			runUnderFaults(t, s, seed)
		})
	}
}

func runUnderFaults(t *testing.T, s size, seed uint64) {
	rules, random, began := hurried, rand.New(rand.NewPCG(seed, 0)), time.Now()
	rules.extras, rules.batchWait = !*plain, time.Duration(seed%2)*batchWait
	if seed%2 == 0 {
		rules.maxInFlight = 0 // so that workers admit calls side by side
	}
	r := &run{size: s, struck: map[string]int{}}
	t.Cleanup(func() { fmt.Println(r.verdict(t, seed, time.Since(began))) }) // after the cluster's, which may yet fail the test
	r.cluster = newCluster(t, rules, 3)
	var err error
	r.journal, err = os.Create(filepath.Join(r.logs, "faults.log"))
	r.must(err)
	defer r.journal.Close()
	r.bankTokens = bankBudget
	for seat := range r.links {
		r.startReady(seat)
	}
	r.messages = r.workload(random, s)
	for _, bank := range append(storyBanks(s.banks), bankName(0)) {
		r.order(order{verb: define, bank: bank})
	}
	started := time.Now()
	r.storm(random, seed)
	stormed := time.Now()
	r.raiseBudgets(began)
	h := r.finish()
	h.check(t)
	t.Logf("start %.0f s, faults %.0f s, recovery %.0f s, reading and checks %.0f s", started.Sub(began).Seconds(),
		stormed.Sub(started).Seconds(), h.end.rested.Sub(stormed).Seconds(), time.Since(h.end.rested).Seconds())
	t.Log(h.summary())
}

// schedule draws n faults, with every kind among them if there is room. If there is not,
// it draws from half of the kinds, and the next seed from the other half.
func schedule(random *rand.Rand, seed uint64, n int) []fault {
	plan := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return *plain && f.lane == "webhook" })
	if n < len(plan) {
		var half []fault
		for i := int(seed % 2); i < len(plan); i += 2 {
			half = append(half, plan[i])
		}
		plan = half
	}
	var weighted []fault
	for _, f := range plan {
		weighted = append(weighted, slices.Repeat([]fault{f}, f.weight)...)
	}
	for len(plan) < n {
		plan = append(plan, weighted[random.IntN(len(weighted))])
	}
	random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan[:n]
}

// storm publishes every message while it injects every fault.
func (r *run) storm(random *rand.Rand, seed uint64) {
	began := time.Now()
	lanes := map[string][]func(){}
	for i, f := range schedule(random, seed, r.size.faults) {
		s := &strike{r, rand.New(rand.NewPCG(random.Uint64(), 0))}
		lanes[f.lane] = append(lanes[f.lane], func() {
			r.sleep(time.Until(began.Add(time.Duration(i+1) * faultEvery)))
			if *long {
				r.keepPace(i)
			}
			from := time.Now()
			f.inject(s)
			r.over.Add(1)
			r.mu.Lock()
			r.struck[f.name]++
			r.mu.Unlock()
			fmt.Fprintf(r.journal, "%s for %s: %s\n", from.Format("15:04:05.000"), time.Since(from).Round(time.Millisecond), f.name)
		})
	}
	var all sync.WaitGroup
	for _, lane := range lanes {
		all.Go(func() {
			for _, inject := range lane {
				inject()
			}
		})
	}
	for range 8 {
		all.Go(func() { r.publisher(began) })
	}
	all.Wait()
	r.aside.Wait()
	r.sleep(0) // ends the test if any of them failed
}

// keepPace holds a fault back until the fleet has done most of the work that was due before it,
// or has stalled. Otherwise the faults would be over while most events were only stored.
func (r *run) keepPace(fault int) {
	const behind, share = 8, 0.85 // some work is forgotten, or held by a budget
	due := int64(share * float64(r.size.events*(fault-behind)) / float64(r.size.faults))
	for done, moved := int64(0), time.Now(); time.Since(moved) < 10*r.lease; r.sleep(100 * time.Millisecond) {
		if now := r.provider.consolidated.Load(); now >= due {
			return
		} else if now > done {
			done, moved = now, time.Now()
		}
	}
}

// publisher spreads messages over the faults. It keeps some back when those run
// late, so that the last one still meets traffic.
func (r *run) publisher(began time.Time) {
	const slack = 3 // faults
	for {
		due := min(float64(time.Since(began))/float64(faultEvery), float64(r.over.Load()+slack)) / float64(r.size.faults+slack)
		switch next := r.sent.Load(); {
		case int(next) == len(r.messages):
			return
		case float64(next) > due*float64(len(r.messages)):
			r.sleep(20 * time.Millisecond)
		case r.sent.CompareAndSwap(next, next+1):
			r.publish(r.messages[next])
		}
	}
}

// raiseBudgets waits until all that is left is held by the banks' budget, trades
// that for a small one of the fleet's, and when that is spent too, lifts it.
func (r *run) raiseBudgets(began time.Time) {
	r.watch(func(s view.Status) bool {
		return s.Backlog == 0 && !slices.ContainsFunc(list[view.Operation](r.cluster, "/v1/operations", ""),
			func(op view.Operation) bool { return op.Cause != "over_budget" })
	})
	traded := time.Now()
	before := get[view.Status](r.cluster, "/v1/status")
	r.setBudgets(before.Model.TokensToday+lastTokens, 0)
	// The greedy bank may have little left to do, since its usage goes back when Postgres does.
	r.publish(r.compose(greedy, "", slices.Repeat([]nature{sound}, 150)...))
	after, _ := r.watch(func(s view.Status) bool { return s.Model.State == "over_budget" || r.atRest(s) })
	lifted := time.Now()
	r.budgets = []budget{{span: span{began, traded}, bank: bankBudget}, {span: span{traded, lifted}, fleet: lastTokens}}
	if after.Model.State != "over_budget" && days(span{began, lifted}) == 1 && r.size.events >= shortRun.events {
		r.t.Errorf("no budget held any work back, so none was tried: the model is %+v", after.Model)
	}
	r.setBudgets(0, 0)
}

// setBudgets restarts a worker, since the one that started last sets the fleet's.
func (r *run) setBudgets(fleet, bank int64) {
	r.mu.Lock()
	r.dailyTokens, r.bankTokens = fleet, bank
	r.mu.Unlock()
	for seat := range r.links {
		r.await(r.seated(seat), "/readyz") // or one that is still starting could undo it
	}
	r.restart(0)
}
