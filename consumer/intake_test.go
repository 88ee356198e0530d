package consumer_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/policy"
)

// lock runs a statement in a transaction that stays open until release.
func (r *rig) lock(sql string) (release func()) {
	r.t.Helper()
	tx := must(r.db.Begin(r.t.Context()))(r.t)
	release = func() { _ = tx.Rollback(context.Background()) }
	r.t.Cleanup(release)
	must(tx.Exec(r.t.Context(), sql))(r.t)
	return release
}

func (r *rig) untilBankHas(bank string, ingested int64) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprintf("%s has %d events ingested", bank, ingested), func() bool {
		s := r.status(bank)
		return s.Events.Ingested == ingested && s.Operations == view.OperationCounts{}
	})
}

// untilHeldPastTheAckWait returns once the message with that sequence has been kept for longer than a lease.
func (r *rig) untilHeldPastTheAckWait(sequence uint64) {
	r.t.Helper()
	testenv.Eventually(r.t, "the message is kept in progress", func() bool {
		beats := r.heard(func(a answer) bool { return a.job == "intake" && a.sequence == sequence && a.verb == "+WPI" })
		return len(beats) > 0 && beats[len(beats)-1].at.Sub(beats[0].at) > r.config.Rules.Policy.Lease
	})
}

func (r *rig) nothingWasDeliveredAgain() {
	r.t.Helper()
	if again := r.heard(func(a answer) bool { return a.job == "intake" && (a.delivery > 1 || a.verb == "-NAK") }); len(again) > 0 {
		r.t.Errorf("%d answers were to messages that were handed back or delivered again, such as %+v", len(again), again[0])
	}
}

func TestALockedBankHoldsUpNoOtherAndItsMessagesKeepTheirOrder(t *testing.T) {
	for name, locking := range map[string]string{
		"that exists":           `SELECT FROM banks WHERE bank = 'm' FOR UPDATE`,
		"that is being created": `INSERT INTO banks (bank) VALUES ('m')`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.config.Rules.Policy.Lease = 6 * time.Second
			r.prepare()
			if name == "that exists" {
				r.exec(`INSERT INTO banks (bank) VALUES ('m')`)
			}
			release := r.lock(locking)
			var order []string
			sendBoth := func(event fields) {
				order = append(order, strconv.Itoa(len(order)))
				event["id"], event["content"] = order[len(order)-1], fmt.Sprintf("Locker %d is mine.", len(order))
				r.send("m", event)
				r.retain("a", event["content"].(string))
				r.retain("z", event["content"].(string))
			}
			sendBoth(fields{}) // These share the first batch.
			r.start()
			r.untilBankHas("a", 1)
			for _, event := range []fields{appending("d", fields{}), replacing("d", fields{}), appending("d", fields{}), {}} {
				sendBoth(event)
			}
			r.untilBankHas("a", 5)
			r.untilBankHas("z", 5)
			r.untilHeldPastTheAckWait(1)

			release()
			r.settle()
			r.same("the order of storing", r.column(`SELECT key FROM events WHERE bank = 'm' ORDER BY id`), order)
			r.same("what was replaced", r.column(`SELECT key FROM events WHERE replaced`), []string{"1"})
			r.nothingWasDeliveredAgain()
		})
	}
}

func TestAReplaceTakesAsLongAsItNeedsAndHoldsUpNoOtherBank(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.Lease = 6 * time.Second
	r.start()
	r.learn("ana", appending("d", saying("I like tea.")))
	r.exec(`CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM pg_advisory_xact_lock_shared(1);
			RETURN OLD;
		END $$;
		CREATE TRIGGER pause BEFORE DELETE ON facts FOR EACH ROW WHEN (OLD.bank = 'ana') EXECUTE FUNCTION pause()`)
	resume := r.lock(`SELECT pg_advisory_xact_lock(1)`)
	r.send("ana", replacing("d", saying("I like gin.")), appending("d", saying("I like rum.")))
	r.send("bob", appending("d", saying("I like jam.")), replacing("d", saying("I like figs.")))
	r.untilBankHas("bob", 2)
	r.hasFacts("bob", "I like figs.")
	r.untilHeldPastTheAckWait(2)

	resume()
	r.settle()
	r.hasFacts("ana", "I like gin.", "I like rum.")
	r.nothingWasDeliveredAgain()
}

func TestWorkForALockedBankTakesNeitherThePoolNorTheSlots(t *testing.T) {
	r := newRig(t)
	r.config.Slots = 4
	w := r.start()
	r.learn("m", saying("I like tea."))
	// The sweep and the release of batches each find both banks, and would lock a and wait for m.
	release := r.lock(`SELECT FROM banks WHERE bank = 'm' FOR UPDATE`)
	r.exec(`INSERT INTO banks (bank) VALUES ('a')`)
	r.exec(`INSERT INTO operations (bank, kind, batch_until, sweep_at) VALUES ('a', 'consolidate', now(), now()), ('m', 'consolidate', now(), now())`)
	var flushes sync.WaitGroup
	for range 20 {
		r.request(policy.Consolidate, "m")
		flushes.Go(func() {
			if err := w.Flush(t.Context(), "m"); err != nil {
				t.Error(err)
			}
		})
	}
	r.await(10, "consolidate", "-NAK")
	r.retain("a", "I live in Porto.")
	r.untilBankHas("a", 1)
	release()
	flushes.Wait()
	r.same("the observations", r.settle().Observations, int64(2))
}

func TestMessagesThatExpandAreStoredInSmallTransactionsAndPieces(t *testing.T) {
	tags := make([]string, 100)
	for i := range tags {
		tags[i] = fmt.Sprintf("%0250d", i)
	}
	r := newRig(t)
	r.exec(`CREATE TABLE writes (transaction bigint, bytes bigint);
		CREATE FUNCTION measure() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO writes SELECT txid_current(), sum(length(concat(metadata, tags, context))) FROM added;
			RETURN NULL;
		END $$;
		CREATE TRIGGER measure AFTER INSERT ON events REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION measure();
		UPDATE fleet SET paused = true`)
	r.prepare()
	// Each is under 70 KB, and expands to 5 MB.
	r.send("a", fields{"metadata": fields{"pad": strings.Repeat("m", 62_500)}, "items": numbered("Locker", 80)})
	r.send("b", fields{"tags": tags, "items": numbered("Locker", 200)})
	r.send("c", fields{"context": strings.Repeat("A chat. ", 1000), "messages": numbered("Locker", 625)})
	r.send("d", replacing("d", fields{"metadata": fields{"pad": strings.Repeat("m", 62_500)}, "items": numbered("Locker", 80)}))
	r.start()
	r.stored()
	r.same("the events", r.status("").Events, view.EventCounts{Pending: 985})
	r.same("the transactions", r.number(`SELECT count(DISTINCT transaction) FROM writes`), 4)
	if all, largest := r.number(`SELECT sum(bytes)::bigint FROM writes`), r.number(`SELECT max(bytes) FROM writes`); all < 20_000_000 || largest > 2_200_000 {
		t.Errorf("%d bytes were written, and %d of them at once", all, largest)
	}
}
