package main

import (
	"context"
	"fmt"
)

// itemsPerMessage is the size of a publisher's batch in the durable row.
const itemsPerMessage = 50

// durable compares the arms where an acknowledged event is on a disk, or on three servers.
func (b *bench) durable(ctx context.Context, r *result) error {
	l := spread(b.size(10_000), b.size(200))
	r.Work = fmt.Sprintf("%s, with an instant model, sent singly or as batches", l)
	type arm struct {
		name string
		trial
	}
	riverSingly := b.trial(riverBankArm, l)
	riverSingly.together = 1
	arms := []arm{{"river-bank, singly", riverSingly}, {"river-bank, batches", b.trial(riverBankArm, l)}}
	for _, way := range []struct {
		name string
		broker
	}{
		{"synced", broker{synced: true}}, {"3 replicas", broker{replicated: true}}, {"3 synced replicas", broker{replicated: true, synced: true}},
	} {
		singly := b.trial(retaindArm, l)
		singly.broker = way.broker
		batches := singly
		batches.together = itemsPerMessage
		arms = append(arms, arm{way.name + ", singly", singly}, arm{way.name + ", batches", batches})
	}
	for range b.runs {
		for _, a := range arms {
			o, err := b.try(ctx, a.trial)
			if err != nil {
				return fmt.Errorf("%s: %w", a.name, err)
			}
			r.add(a.name, "events/s", o.rate)
			r.add(a.name+": CPU of NATS", "s", o.cpu[brokerPart])
			r.add(a.name+": cores busy", "", o.coresBusy())
			r.add(a.name+": model calls", "", float64(o.calls))
		}
	}
	for i, a := range arms[2:] {
		if f := r.ratio(a.name+", against River", a.name, arms[i%2].name); a.together > 1 {
			f.atLeast(1)
		}
	}
	r.note("A batch is %d items of one bank to retaind, and %d events to River. Singly, River commits up to %d at once.",
		itemsPerMessage, riverIntake, riverPublishers)
	r.note("River's events are on one disk. The three NATS servers share this machine's cores and its disk.")
	return nil
}
