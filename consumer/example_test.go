package consumer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/persistence"
)

// A worker with no API stores an event, consolidates it, and recalls it.
func ExampleNew() {
	natsURL, databaseURL, stop := testenv.ExampleServers()
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())

	store := orPanic(persistence.Open(ctx, databaseURL))
	defer store.Close()
	conn := orPanic(nats.Connect(natsURL))
	defer conn.Close()
	js := orPanic(jetstream.New(conn))

	worker := orPanic(consumer.New(consumer.Config{Store: store, JetStream: js, Model: builtin.Model{}, Migrate: true}))
	ended := make(chan error)
	go func() { ended <- worker.Run(ctx) }()
	<-worker.Started()

	consolidated := orPanic(conn.SubscribeSync("retaind.outcome.consolidation.completed.ana"))
	orPanic(js.Publish(ctx, "retain.ana", []byte("I live in Paris.")))
	orPanic(consolidated.NextMsgWithContext(ctx))
	fmt.Println(orPanic(worker.Recall(ctx, "ana", memory.Query{Text: "Where do I live?"}))[0].Text)

	cancel()
	fmt.Println(<-ended)
	// Output:
	// I live in Paris.
	// <nil>
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
