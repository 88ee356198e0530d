package consumer_test

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
)

const (
	password   = "hunter2zq9x"
	withSecret = "My router's password is " + password + " now."
	masked     = "My router's password is [secret] now."
)

// inlineImage returns 300 KB of a picture.
func inlineImage() string {
	pixels := make([]byte, 225<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels) // it never fails
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(pixels)
}

func (r *rig) awaitIndexed() {
	r.t.Helper()
	testenv.Eventually(r.t, "every row is indexed", func() bool {
		return r.number(`SELECT (SELECT count(*) FROM chunks WHERE terms IS NULL) + (SELECT count(*) FROM facts WHERE terms = strip(terms))
			+ (SELECT count(*) FROM observations WHERE terms = strip(terms) AND superseded_by IS NULL)`) == 0
	})
}

// storeAsRelease stores a pending event of the document "d" as the release does, and does not request its extraction.
func (r *rig) storeAsRelease(id, content string) {
	r.t.Helper()
	r.exec(`WITH e AS (
			INSERT INTO events (id, bank, key, state, role, name, context, document, time, utc_offset, content_hash, published, last_seen)
			VALUES (nextval('ids'), 'ana', $1, 'pending', '', '', '', 'd', now(), 0, '', 1, 1) RETURNING id),
		c AS (INSERT INTO chunks (id, event, position, hash, text)
			SELECT nextval('ids'), e.id, n - 1, sha256(text::bytea), text FROM e, unnest($2::text[]) WITH ORDINALITY p (text, n) RETURNING id),
		o AS (INSERT INTO operations (bank, kind) VALUES ('ana', 'extract') ON CONFLICT DO NOTHING)
		INSERT INTO tasks (id, kind, bank) SELECT id, 'extract', 'ana' FROM c`, id, memory.Split(content))
}

func TestOnlyReadableTextReachesTheModelAndRecall(t *testing.T) {
	content := "Look at this: " + inlineImage() + " " + withSecret
	for name, store := range map[string]func(r *rig){
		"sent now": func(r *rig) {
			r.send("ana", appending("d", fields{"id": "m-1", "content": content, "context": withSecret}))
			r.settle()
			r.same("the chunks", r.number(`SELECT count(*) FROM chunks`), 1)
		},
		"stored by the release": func(r *rig) {
			r.storeAsRelease("m-1", content)
			r.request("extract", "ana")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			w := r.start()
			store(r)
			r.settle()
			r.same("the extraction calls", len(r.calls(memory.Extract, "")), 1)
			for _, chunk := range r.calls(memory.Extract, "")[0].Prompt.Chunks {
				r.same("what the model saw", chunk.Text, "Look at this: [image] "+masked)
				r.same("whether its context has the password", strings.Contains(chunk.Context, password), false)
			}
			r.same("what is recalled", r.recalled(w, memory.Query{Text: "router", Types: []string{"event"}}), []string{"Look at this: [image] " + masked})
			r.same("what the password finds", r.recalled(w, anyType(password)), []string(nil))
			r.same("whether the event is whole", r.event("ana", "m-1").Content == content, true)

			r.learn("ana", replacing("d", saying("Nothing to see.")))
			r.leavesNoTrace("base64", "look")
			r.forget(w, "ana", "d")
			r.leavesNoTrace(password, "router")
		})
	}
}

func TestMaskingCanBeTurnedOff(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Rules.KeepSecrets = true
	w := r.start()
	r.learn("ana", saying(withSecret))
	r.same("what is recalled", r.recalled(w, anyType("router")), []string{withSecret})

	r.config.Rules.KeepSecrets = false
	masking := r.start()
	r.same("what a worker that masks recalls", r.recalled(masking, anyType("router")), []string{masked})
	r.same("its context", must(masking.Context(t.Context(), "ana", memory.ContextQuery{}))(t).Items[0].Text, masked)
}

func TestAContextThatIsSentBackIsNotRememberedAgain(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	r.learn("ana", saying("I keep bees."))
	block := must(w.Context(t.Context(), "ana", memory.ContextQuery{}))(t).Text
	r.learn("ana", fields{"id": "alone", "content": block}, saying(block+"\nI row."))

	r.hasFacts("ana", "I keep bees.", "I row.")
	r.same("the extraction calls", len(r.calls(memory.Extract, "")), 2)
	r.same("the completed events", len(r.announced("ana", "retain.completed")), 3)
	r.same("the event with nothing else", r.event("ana", "alone").Content, block)
}

func TestWhatAnOlderWorkerStoresBecomesSearchableWithNoModelCall(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	r.learn("ana", saying("I call getUserName."))
	r.check(w.SetPaused(t.Context(), true))
	r.exec(`UPDATE facts SET terms = ''; UPDATE observations SET terms = ''`)
	// The image comes first, so the text after it moves to other chunks.
	long := inlineImage() + "\n\n" + strings.Repeat("The hives stand in a row by the wall. ", 300) + "The queen is marked blue."
	r.storeAsRelease("long", long)
	r.storeAsRelease("short", "I row.")
	r.awaitIndexed()

	r.same("the facts", r.recalled(w, memory.Query{Text: "user name"}), []string{"I call getUserName."})
	r.same("the chunks, joined", strings.Join(r.column(`SELECT text FROM chunks c JOIN events e ON e.id = event WHERE key = 'long' ORDER BY position`), ""),
		memory.Readable(long, true))
	r.same("the source of the queen", must(w.Recall(t.Context(), "ana", anyType("queen")))(t)[0].Sources[0].EventID, "long")
	r.same("the chunks that are still to be extracted", r.number(`SELECT count(*) FROM tasks WHERE kind = 'extract'`),
		len(memory.Split(memory.Readable(long, true)))+1)
	r.same("whether the event is whole", r.event("ana", "long").Content == long, true)
}
