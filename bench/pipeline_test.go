package main

import (
	"context"
	"io"
	"strings"
	"testing"
)

func startTestBench(t *testing.T) *bench {
	t.Helper()
	o, err := parseOptions([]string{"-runs", "1", "-workers", "retaind=4,river-event=4,river-bank=4"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	b, err := startBench(t.Context(), o, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func TestEveryArmMakesTheSameFactsAndConsolidatesEachOnce(t *testing.T) {
	t.Parallel()
	// These banks take several rounds, and outgrow what a call is shown whole.
	l := spread(300, 3)
	var r result
	if err := startTestBench(t).race(t.Context(), &r, l, nil); err != nil {
		t.Fatal(err)
	}
	for _, arm := range allArms {
		calls := int(r.figure(arm + ": model calls").Value)
		if perEvent := calls > l.events; perEvent != (arm == riverEventArm) {
			t.Errorf("%s made %d calls for %s", arm, calls, l)
		}
	}
}

func TestVerifyNoticesWorkThatWasLostOrRepeated(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), spread(20, 2)
	err := startTestBench(t).withSite(ctx, func(ctx context.Context, s *site) error {
		if err := s.seedMemories(ctx, l); err != nil {
			return err
		}
		facts, err := one[int64](ctx, s.db, `SELECT count(*) FROM facts`)
		if err != nil {
			return err
		}
		// Each step's damage stays, and is noticed before that of the steps above it.
		for _, step := range []struct {
			damage, want string
			repeated     int64
		}{
			{damage: `SELECT`},
			{damage: `DELETE FROM evidence WHERE fact = (SELECT min(id) FROM facts)`, want: "facts that support"},
			{damage: `UPDATE events SET state = 'pending' WHERE key = 'event-3'`, want: "ingested events"},
			{damage: `SELECT`, repeated: 1, want: "facts for those consolidated"},
		} {
			if _, err := s.db.Exec(ctx, step.damage); err != nil {
				return err
			}
			did := tally{extracted: int64(l.events), consolidated: facts + step.repeated}
			if err := s.verify(ctx, 0, l.events, did); (err == nil) != (step.want == "") || err != nil && !strings.Contains(err.Error(), step.want) {
				t.Errorf("after %s: got %v, want %q", step.damage, err, step.want)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
