// Outcomes is a downstream stage: it prints each outcome as a line of JSON.
//
//	go run ./examples/go/outcomes
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	conn, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// A durable consumer goes on where it stopped, and copies of this stage share its work.
	consumer, err := js.CreateOrUpdateConsumer(ctx, "RETAIND_OUTCOMES", jetstream.ConsumerConfig{
		Durable:       "example",
		FilterSubject: "retaind.outcome.*.*.*", // or, for one type, retaind.outcome.retain.gave_up.*
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()

	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if err := handle(msg); err != nil {
			return err
		}
	}
}

// handle may see an outcome twice. A stage with side effects remembers its ID.
func handle(msg jetstream.Msg) error {
	var outcome memory.Outcome
	if err := json.Unmarshal(msg.Data(), &outcome); err != nil {
		log.Printf("not an outcome: %v", err)
		return msg.Term()
	}
	if err := json.NewEncoder(os.Stdout).Encode(outcome); err != nil {
		return err
	}
	return msg.Ack()
}
