// Embed runs retaind in its own process, with a model of its own, on NATS_URL and DATABASE_URL.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/server"
)

// quoter is a model that makes a fact of each message, and an observation of each fact.
type quoter struct{}

func (quoter) Size(memory.Prompt) (most memory.Usage, fits bool) { return memory.Usage{}, true }

func (quoter) Ask(_ context.Context, p memory.Prompt) (a memory.Answer, _ error) {
	for _, c := range p.Chunks {
		a.Facts = append(a.Facts, memory.Fact{Text: c.Name + " said: " + c.Text, Time: c.Time, Sources: []int64{c.ID}})
	}
	for _, f := range p.Facts {
		a.Changes = append(a.Changes, memory.Change{Action: memory.Create, Text: f.Text, Facts: []int64{f.ID}})
	}
	return a, nil
}

func main() {
	ctx, stop := context.WithCancel(context.Background())
	config, err := server.ConfigFromEnv()
	check(err)
	config.Model, config.HTTPAddr = quoter{}, ""
	srv, err := server.New(ctx, config)
	check(err)
	defer srv.Close()

	go func() {
		defer stop()
		<-srv.Ready()
		receipt, err := srv.Client().Retain(ctx, "ana", client.Event{Name: "Ana", Content: "I moved to Lisbon."})
		check(err)
		check(srv.Client().Wait(ctx, receipt))
		recalled, err := srv.Client().Recall(ctx, "ana", memory.Query{Text: "Where did Ana move?", Limit: 1})
		check(err)
		for _, r := range recalled {
			fmt.Println(r.Text)
		}
	}()
	check(srv.Run(ctx)) // Run returns once stop is called.
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
