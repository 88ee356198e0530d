package consumer_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/internal/testenv"
)

// An answer is what a worker told NATS about a message, as overheard on the wire.
type answer struct {
	job      string // "intake", or a kind
	sequence uint64
	delivery int
	verb     string // +ACK, -NAK, +TERM or +WPI
	delay    time.Duration
	at       time.Time
}

func (r *rig) overhear(message *nats.Msg) {
	// The subject ends in consumer, delivery, stream sequence, consumer sequence, time and pending.
	tokens := strings.Split(message.Subject, ".")
	tokens = tokens[slices.IndexFunc(tokens, func(s string) bool { return strings.Contains(s, "retaind_") }):]
	a := answer{at: time.Now()}
	_, a.job, _ = strings.Cut(tokens[0], "retaind_")
	a.delivery, _ = strconv.Atoi(tokens[1])
	a.sequence, _ = strconv.ParseUint(tokens[2], 10, 64)
	var options string
	if a.verb, options, _ = strings.Cut(string(message.Data), " "); options != "" {
		var nak struct{ Delay time.Duration }
		if err := json.Unmarshal([]byte(options), &nak); err != nil {
			r.t.Errorf("overheard %q: %v", message.Data, err)
		}
		a.delay = nak.Delay
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers = append(r.answers, a)
}

// heard returns the answers so far that match.
func (r *rig) heard(matches func(answer) bool) []answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.answers), func(a answer) bool { return !matches(a) })
}

// await waits for n answers with the verb from the job's consumer, and returns all such.
func (r *rig) await(n int, job, verb string) (found []answer) {
	r.t.Helper()
	testenv.Eventually(r.t, strconv.Itoa(n)+" times "+verb+" from "+job, func() bool {
		found = r.heard(func(a answer) bool { return a.job == job && a.verb == verb })
		return len(found) >= n
	})
	return found
}

// answerTo waits for the first answer, heartbeats apart, to the request with that sequence.
func (r *rig) answerTo(sequence uint64) answer {
	r.t.Helper()
	var found []answer
	testenv.Eventually(r.t, "the request is answered", func() bool {
		found = r.heard(func(a answer) bool { return a.job != "intake" && a.sequence == sequence && a.verb != "+WPI" })
		return len(found) > 0
	})
	return found[0]
}
