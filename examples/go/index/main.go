// Index keeps a copy of a bank's current observations, and prints each change as a line of JSON.
// A search index or a cache would write where this prints.
//
//	go run ./examples/go/index BANK
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: index BANK")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	out := json.NewEncoder(os.Stdout)
	x := &index{
		bankURL: cmp.Or(os.Getenv("RETAIND_URL"), "http://127.0.0.1:8377") + "/v1/banks/" + strings.ReplaceAll(url.PathEscape(os.Args[1]), ".", "%2E"),
		token:   os.Getenv("RETAIND_API_TOKEN"),
		held:    map[int64]observation{},
		write: func(id int64, o *observation) error {
			return out.Encode(map[string]any{"id": id, "observation": o})
		},
	}
	for ctx.Err() == nil {
		// A step that fails leaves the position where it was, so trying again is safe.
		if err := x.step(ctx, 25); err != nil && ctx.Err() == nil {
			log.Printf("%v; retrying", err)
			time.Sleep(time.Second)
		}
	}
}
