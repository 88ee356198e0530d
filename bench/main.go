// Command bench measures retaind against its targets, and against the same
// pipeline built on River. README.md describes the rows and what is compared.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The arms, which are the ways to run the pipeline.
const (
	retaindArm    = "retaind"
	riverEventArm = "river-event"
	riverBankArm  = "river-bank"
)

var allArms = []string{retaindArm, riverEventArm, riverBankArm}

// A row is one piece of work, with its targets.
type row struct {
	name    string
	measure func(*bench, context.Context, *result) error
}

var allRows = []row{
	{"throughput", (*bench).throughput},
	{"own-banks", (*bench).ownBanks},
	{"durable", (*bench).durable},
	{"intake", (*bench).intake},
	{"admission", (*bench).admission},
	{"scale-out", (*bench).scaleOut},
	{"backfill", (*bench).backfill},
	{"fairness", (*bench).fairness},
	{"cost", (*bench).cost},
	{"live", (*bench).live},
	{"tenfold", (*bench).tenfold},
	{"large-bank", (*bench).largeBank},
	{"waiting", (*bench).waiting},
	{"memory", (*bench).memory},
	{"heavy", (*bench).heavy},
	{"reads", (*bench).reads},
	{"vectors", (*bench).vectors},
	{"evidence", (*bench).evidence},
}

type options struct {
	rows              []row
	arms              []string
	workers           map[string]int // by arm
	runs, statements  int
	quick, json       bool
	data, cpuProfile  string
	questions, labels string
	binary            string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run fails if a run goes wrong. A missed target is only reported.
func run(ctx context.Context, args []string, out, progress io.Writer) (err error) {
	o, err := parseOptions(args, progress)
	if err != nil {
		return err
	}
	b, err := startBench(ctx, o, progress)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()

	all := report{Runs: o.runs, Quick: o.quick, Workers: o.workers}
	if all.Machine, err = b.machine(ctx); err != nil {
		return err
	}
	if !o.json {
		all.printHead(out)
	}
	for _, row := range o.rows {
		r, began := result{Row: row.name}, time.Now()
		if failure := row.measure(b, ctx, &r); failure != nil {
			r.Error, err = failure.Error(), errors.Join(err, fmt.Errorf("%s: %w", row.name, failure))
		}
		r.Seconds = time.Since(began).Seconds()
		if all.Rows = append(all.Rows, r); !o.json {
			r.print(out)
		}
		if ctx.Err() != nil {
			break
		}
	}
	if o.json {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		err = errors.Join(err, encoder.Encode(all))
	}
	return err
}

func parseOptions(args []string, usage io.Writer) (options, error) {
	o := options{workers: map[string]int{retaindArm: 16, riverEventArm: 32, riverBankArm: 8}}
	var names []string
	for _, row := range allRows {
		names = append(names, row.name)
	}
	choices := fmt.Sprintf("rows (%s) and arms (%s)", strings.Join(names, ", "), strings.Join(allArms, ", "))

	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.BoolVar(&o.quick, "quick", false, "run once, at sizes too small to judge by")
	flags.BoolVar(&o.json, "json", false, "print JSON, with every run's value")
	flags.IntVar(&o.runs, "runs", 0, "runs to take the median of (default 3, or 1 with -quick or -tune)")
	flags.StringVar(&o.data, "data", "", "JSON Lines `file` of events for the cost, live and evidence rows")
	flags.StringVar(&o.questions, "questions", "", "JSON Lines `file` of questions for the evidence row, each with bank_id, q and evidence")
	flags.StringVar(&o.labels, "labels", "", "JSON Lines `file` with the bank_id and evidence of each question, if that file has none")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "run retaind in this process, and write a CPU profile of its last timed run to this `file`")
	flags.IntVar(&o.statements, "statements", 0, "after each timed run, list this many of Postgres's costliest statements")
	flags.StringVar(&o.binary, "binary", "", "`program` to run as retaind serve, such as another build (default: build this one)")
	tune := flags.Bool("tune", false, "try several worker counts for each arm, in place of the rows")
	flags.Func("workers", "rounds or jobs at once (default "+spellWorkers(o.workers)+")", func(list string) error {
		for pair := range strings.SplitSeq(list, ",") {
			arm, count, _ := strings.Cut(pair, "=")
			n, err := strconv.Atoi(count)
			if err != nil || n < 1 || !slices.Contains(allArms, arm) {
				return fmt.Errorf("%q is not an arm and a count, as in river-bank=8", pair)
			}
			o.workers[arm] = n
		}
		return nil
	})
	flags.Func("only", "comma-separated "+choices, func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			switch i := slices.Index(names, name); {
			case i >= 0:
				o.rows = append(o.rows, allRows[i])
			case !slices.Contains(allArms, name):
				return fmt.Errorf("%q is not among the %s", name, choices)
			case !slices.Contains(o.arms, name):
				o.arms = append(o.arms, name)
			}
		}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; choose rows with -only", flags.Arg(0))
	case o.runs < 0:
		return o, errors.New("-runs must be 1 or more")
	case *tune && o.rows != nil:
		return o, errors.New("with -tune, -only takes arms and no rows")
	case o.runs == 0 && (o.quick || *tune):
		o.runs = 1
	case o.runs == 0:
		o.runs = 3
	}
	if o.arms == nil {
		o.arms = allArms
	}
	switch {
	case *tune:
		o.rows = []row{{"tune", (*bench).tune}}
	case o.rows != nil:
	case slices.Contains(o.arms, retaindArm):
		o.rows = allRows
	default:
		o.rows = allRows[:2] // the only ones that River runs
	}
	if o.data != "" {
		if _, err := os.Stat(o.data); err != nil {
			return o, fmt.Errorf("-data: %w", err)
		}
	}
	return o, nil
}

func spellWorkers(workers map[string]int) string {
	var pairs []string
	for _, arm := range slices.Sorted(maps.Keys(workers)) {
		pairs = append(pairs, arm+"="+strconv.Itoa(workers[arm]))
	}
	return strings.Join(pairs, ",")
}

// size is n, or what -quick makes of it.
func (o options) size(n int) int {
	if o.quick {
		return max(n/50, 1)
	}
	return n
}
