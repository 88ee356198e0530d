package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/memory"
)

// orPanic ends the example on an error.
func orPanic[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func ExampleClient_CorrectFact() {
	c, stop := connectToWorker()
	defer stop()
	ctx := context.Background()
	for id, content := range map[string]string{"m-1": "I live in Rome.", "m-2": "I own a bike."} {
		orPanic(0, c.Wait(ctx, orPanic(c.Retain(ctx, "ana", client.Event{ID: id, Content: content}))))
	}
	home := memory.Query{Text: "Where do I live?", Types: []string{memory.TypeFact}}
	id := orPanic(c.Recall(ctx, "ana", home))[0].ID

	orPanic(0, c.CorrectFact(ctx, "ana", id, "I live in Porto."))
	fmt.Println(orPanic(c.Recall(ctx, "ana", home))[0].Text)
	fmt.Println(orPanic(c.DeleteFact(ctx, "ana", id)).Facts, "fact deleted")
	fmt.Println(orPanic(c.DeleteEvent(ctx, "ana", "m-2")).Events, "event deleted")

	_, err := c.DeleteObservation(ctx, "ana", id)
	if refusal, ok := errors.AsType[*client.APIError](err); ok {
		fmt.Println(refusal.Code)
	}
	// Output:
	// I live in Porto.
	// 1 fact deleted
	// 1 event deleted
	// not_found
}

func ExampleClient_Export() {
	c, stop := connectToWorker()
	defer stop()
	ctx := context.Background()
	orPanic(0, c.Wait(ctx, orPanic(c.Retain(ctx, "acme.ana", client.Event{Content: "I like tea."}))))

	var bank, tenant bytes.Buffer
	orPanic(0, c.Export(ctx, "acme.ana", &bank))
	fmt.Println(orPanic(c.Import(ctx, "copy", &bank)).Facts, "fact imported")
	orPanic(0, c.ExportTenant(ctx, "acme", &tenant))
	fmt.Println("the bank has it already:", orPanic(c.Import(ctx, "acme.ana", &tenant)).Repeated)

	fmt.Println(orPanic(c.EstimateRebuild(ctx, "copy")).Calls, "calls to rebuild it")
	fmt.Println("started:", orPanic(c.Rebuild(ctx, "copy")).Started)
	// Output:
	// 1 fact imported
	// the bank has it already: true
	// 2 calls to rebuild it
	// started: true
}

func ExampleClient_ChangeSettings() {
	c, stop := connectToWorker()
	defer stop()
	ctx := context.Background()
	orPanic(0, c.ChangeTenantSettings(ctx, "acme", map[string]any{"keep_for": "90d"}))
	for _, value := range []any{"30d", nil} {
		orPanic(0, c.ChangeSettings(ctx, "acme.ana", map[string]any{"keep_for": value}))
		keepFor := orPanic(c.Settings(ctx, "acme.ana"))["keep_for"]
		fmt.Printf("%s from the %s\n", keepFor.Value, keepFor.Level)
	}
	fmt.Println(orPanic(c.TenantSettings(ctx, "acme"))["instructions"].Level)
	// Output:
	// "30d" from the bank
	// "90d" from the tenant
	// default
}

func ExampleClient_ForgetTenant() {
	c, stop := connectToWorker()
	defer stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	orPanic(0, c.Wait(ctx, orPanic(c.Retain(ctx, "acme.ana", client.Event{ID: "m-1", Content: "I like tea."}))))

	var found []memory.Recalled
	for ; len(found) == 0; time.Sleep(20 * time.Millisecond) { // Consolidation follows the wait.
		found = orPanic(c.Recall(ctx, "acme.ana", memory.Query{Text: "tea", Types: []string{memory.TypeObservation}}))
	}
	observation := orPanic(c.Observation(ctx, "acme.ana", found[0].ID))
	fact := orPanic(c.Fact(ctx, "acme.ana", observation.Sources[0].FactID))
	fmt.Println(fact.Text, "is from", fact.Sources[0].EventID)
	fmt.Printf("%+v\n", orPanic(c.ForgetTenant(ctx, "acme")))
	// Output:
	// I like tea. is from m-1
	// {Events:1 Facts:1 Observations:1}
}
