package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/server"
)

func Example() {
	natsURL, databaseURL, stopServers := testenv.ExampleServers() // Use your own.
	defer stopServers()

	config := server.DefaultConfig()
	config.NATS.URL, config.DatabaseURL = natsURL, databaseURL
	config.Model = builtin.Model{} // Any memory.Model will do.
	config.HTTPAddr, config.LogLevel = "", "error"

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	srv, err := server.New(ctx, config)
	if err != nil {
		log.Panic(err)
	}
	defer srv.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- srv.Run(ctx) }()
	select {
	case <-srv.Ready():
	case err := <-stopped:
		log.Panic(err)
	}

	receipt, err := srv.Client().Retain(ctx, "ana", client.Event{Name: "Ana", Content: "I live in Lisbon."})
	if err != nil {
		log.Panic(err)
	}
	if err := srv.Client().Wait(ctx, receipt); err != nil {
		log.Panic(err)
	}
	recalled, err := srv.Client().Recall(ctx, "ana", memory.Query{Text: "Where does Ana live?", Limit: 1})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(recalled[0].Text)

	stop()
	fmt.Println("Run returned", <-stopped)
	// Output:
	// Ana: I live in Lisbon.
	// Run returned <nil>
}

func ExampleServer_Handler() {
	natsURL, databaseURL, stopServers := testenv.ExampleServers() // Use your own.
	defer stopServers()

	config := server.DefaultConfig()
	config.NATS.URL, config.DatabaseURL, config.LLMModel = natsURL, databaseURL, builtin.Name
	config.HTTPAddr = "" // The program has a port of its own.
	config.APIToken = "a secret"
	srv, err := server.New(context.Background(), config)
	if err != nil {
		log.Panic(err)
	}
	defer srv.Close()

	mux := http.NewServeMux()
	mux.Handle("/", srv.Handler())
	mux.HandleFunc("/hello", func(http.ResponseWriter, *http.Request) {})

	for _, path := range []string{"/hello", "/livez", "/v1/status"} {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(path, answer.Code)
	}
	// Output:
	// /hello 200
	// /livez 200
	// /v1/status 401
}
