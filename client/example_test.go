package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/memory"
)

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
