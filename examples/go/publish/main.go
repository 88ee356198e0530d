// Publish retains one event, waits for it, and prints what its bank then recalls.
//
//	go run ./examples/go/publish BANK ID CONTENT
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/memory"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: publish BANK ID CONTENT")
	}
	if err := run(os.Args[1], client.Event{ID: os.Args[2], Content: os.Args[3], Role: "user"}); err != nil {
		log.Fatal(err)
	}
}

func run(bank string, event client.Event) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	conn, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL),
		nats.CustomInboxPrefix(cmp.Or(os.Getenv("NATS_INBOX_PREFIX"), "_INBOX")))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	retaind, err := client.New(js,
		client.WithURL(cmp.Or(os.Getenv("RETAIND_URL"), "http://127.0.0.1:8377")),
		client.WithTenant(os.Getenv("RETAIND_TENANT")),
		client.WithToken(os.Getenv("RETAIND_API_TOKEN")))
	if err != nil {
		return err
	}

	receipt, err := retaind.Retain(ctx, bank, event)
	if err != nil {
		return err
	}
	// An agent would go on here: the event is safe, and waiting is only for reading it back.
	if err := retaind.Wait(ctx, receipt); err != nil {
		return err
	}
	recalled, err := retaind.Recall(ctx, bank, memory.Query{Text: event.Content})
	for _, r := range recalled {
		fmt.Printf("%s %q\n", r.Type, r.Text)
	}
	return err
}
