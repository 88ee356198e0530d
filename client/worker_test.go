package client_test

import (
	"context"
	"log"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/server"
)

// runWorker runs a real worker for an example, until stop is called.
func runWorker() (srv *server.Server, natsURL string, stop func()) {
	natsURL, databaseURL, stopServers := testenv.ExampleServers()
	config := server.DefaultConfig()
	config.NATS.URL, config.DatabaseURL, config.LLMModel = natsURL, databaseURL, builtin.Name
	config.HTTPAddr, config.Log = "127.0.0.1:0", new(zerolog.Nop())
	ctx, cancel := context.WithCancel(context.Background())
	srv, err := server.New(ctx, config)
	if err != nil {
		log.Panic(err)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := srv.Run(ctx); err != nil {
			log.Panic(err)
		}
	}()
	<-srv.Ready()
	return srv, natsURL, func() {
		cancel()
		<-stopped
		srv.Close()
		stopServers()
	}
}

func startWorker() (natsURL, workerURL string, stop func()) {
	srv, natsURL, stop := runWorker()
	return natsURL, srv.URL(), stop
}

func connectToWorker() (c *client.Client, stop func()) {
	srv, _, stop := runWorker()
	return srv.Client(), stop
}
