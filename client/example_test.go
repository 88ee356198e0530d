package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/memory"
)

func Example() {
	natsURL, workerURL, stop := startWorker() // As `retaind dev` would.
	defer stop()

	conn, err := nats.Connect(natsURL)
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		log.Panic(err)
	}
	retaind, err := client.New(js, client.WithURL(workerURL))
	if err != nil {
		log.Panic(err)
	}

	ctx := context.Background()
	receipt, err := retaind.Retain(ctx, "ana", client.Event{ID: "m-17", Name: "Ana", Content: "I live in Lisbon."})
	if err != nil {
		log.Panic(err)
	}
	// The event is safe now. Waiting is only for reading it back at once.
	if err := retaind.Wait(ctx, receipt); err != nil {
		log.Panic(err)
	}
	recalled, err := retaind.Recall(ctx, "ana", memory.Query{Text: "Where does Ana live?", Limit: 1})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(recalled[0].Text, "Source:", recalled[0].Sources[0].EventID)
	// Output: Ana: I live in Lisbon. Source: m-17
}

// Wait reports what a worker refused, such as other content under an id that is taken.
func ExampleClient_Wait() {
	retaind, stop := connectToWorker()
	defer stop()

	ctx := context.Background()
	for _, content := range []string{"I live in Lisbon.", "I live in Lisbon.", "I live in Oslo."} {
		receipt, err := retaind.Retain(ctx, "ana", client.Event{ID: "m-17", Content: content})
		if err != nil {
			log.Panic(err)
		}
		err = retaind.Wait(ctx, receipt)
		if refused, ok := errors.AsType[*client.EventError](err); ok {
			fmt.Println(refused.ID, refused.Cause)
		} else {
			fmt.Println(err)
		}
	}
	// Output:
	// <nil>
	// <nil>
	// m-17 id_conflict
}

func ExamplePublisher() {
	retaind, stop := connectToWorker()
	defer stop()

	ctx, publisher := context.Background(), retaind.NewPublisher()
	for _, bank := range []string{"ana", "rui", "mei"} {
		if err := publisher.Send(ctx, bank, "m-1", []byte(`{"id": "m-1", "content": "I like tea."}`)); err != nil {
			log.Panic(err)
		}
	}
	sequence, err := publisher.Flush(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("The stream has all messages up to", sequence)
	// Output: The stream has all messages up to 3
}

func ExampleClient_Recall() {
	// This stands in for a worker. examples/go/publish runs against a real one.
	worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"items": [{"type": "observation", "text": "Ana lives in Lisbon.", "sources": [{"event_id": "m-17"}]}]}`)
	}))
	defer worker.Close()

	retaind, err := client.New(nil, client.WithURL(worker.URL))
	if err != nil {
		log.Panic(err)
	}
	recalled, err := retaind.Recall(context.Background(), "ana", memory.Query{Text: "Where does Ana live?", Limit: 3})
	if err != nil {
		log.Panic(err)
	}
	for _, r := range recalled {
		fmt.Println(r.Text, "Source:", r.Sources[0].EventID)
	}
	// Output: Ana lives in Lisbon. Source: m-17
}
