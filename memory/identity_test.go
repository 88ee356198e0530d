package memory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestAResentHistoryHasEachTurnOnce(t *testing.T) {
	t.Parallel()
	for _, document := range []string{"chat", ""} {
		ids := map[string]bool{}
		var history []string
		for i := range 40 {
			history = append(history, `{"role":"user","content":"Go on."}`, fmt.Sprintf(`{"role":"assistant","content":"Part %d"}`, i))
			m := message(fmt.Sprintf(`{"id":%d,"timestamp":%d,"document_id":%q,"messages":[%s]}`, i, 1780000000+i, document, strings.Join(history, ",")))
			m.Identity = fmt.Sprint(i)
			for _, turn := range accepted(t, m) {
				ids[turn.ID] = true
				if loose := document == ""; turn.Windowed != loose || (turn.Fingerprint != [16]byte{}) != loose {
					t.Fatalf("in document %q, Windowed = %t and Fingerprint = %x", document, turn.Windowed, turn.Fingerprint)
				}
			}
		}
		if len(ids) != 80 {
			t.Errorf("document %q has %d turns, want 80", document, len(ids))
		}
	}
}

func TestATurnWithAnIDIsNeverADuplicateByContent(t *testing.T) {
	t.Parallel()
	turn := accepted(t, message(`{"messages":[{"id":"t","content":"Yes"}]}`))[0]
	if turn.ID != "t" || turn.Windowed || turn.Fingerprint != [16]byte{} {
		t.Errorf("got %+v", turn)
	}
}

func TestFingerprintsFollowWhatWasSaidAndWhen(t *testing.T) {
	t.Parallel()
	event := func(more string) memory.Event {
		return accepted(t, message(`{"content":"Paris","role":"a","name":"b","timestamp":"2026-01-05T00:00:00Z"`+more+`}`))[0]
	}
	for more, same := range map[string]bool{
		`,"id":"other","tags":["t"],"context":"c"`: true,
		`,"timestamp":"2026-01-05 05:30+0530"`:     true,
		`,"timestamp":"2026-06-05"`:                false,
		`,"timestamp":null`:                        false,
		`,"content":"Rome"`:                        false,
		`,"role":"c"`:                              false,
		`,"name":"c"`:                              false,
		`,"role":"ab","name":""`:                   false,
		`,"document_id":"d"`:                       false,
	} {
		e := event(more)
		if (e.Fingerprint == event("").Fingerprint) != same || e.Windowed != e.Time.IsZero() {
			t.Errorf("with %s: want same = %t, and Windowed only with no time", more, same)
		}
	}
}

func TestEventsWithNoIDAreNamedAfterTheirMessage(t *testing.T) {
	t.Parallel()
	ids := map[string]bool{}
	for _, identity := range []string{"1", "2", "1"} {
		for _, e := range accepted(t, memory.Message{Bank: "ana", Identity: identity, Body: []byte(`["a","a"]`)}) {
			ids[e.ID] = true
		}
	}
	if len(ids) != 4 {
		t.Errorf("two messages of two items, one delivered twice, have the ids %v", ids)
	}
}

// Databases hold these values, so a release that changed them would retain everything again.
func TestStoredIdentitiesNeverChange(t *testing.T) {
	t.Parallel()
	events := accepted(t, message(`[{"content":"Hi","role":"user","timestamp":"2026-05-30"},{"messages":["Hi"]}]`))
	got := fmt.Sprintf("%s %x %s", events[0].ID, events[0].Fingerprint, events[1].ID)
	if want := "msg-f16ba6fa61da3398815be2a6c0f7cb13#0 2da6cb27e1a90e2cb19910e264a5724e turn-97918943b937e6e6366ecc3a985daae8"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
