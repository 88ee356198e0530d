package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/server"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Take a short tour, on throwaway servers and a simulated model",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), 3*time.Minute, errors.New("the demo timed out"))
			defer cancel()
			dir, err := os.MkdirTemp("", "retaind-demo-")
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
			model := sim.New(sim.Config{Record: true})
			provider := httptest.NewServer(model)
			defer provider.Close()

			config := demoConfig(provider.URL + "/v1")
			t := &tour{out: cmd.OutOrStdout(), model: model, began: time.Now()}
			t.say("Starting a throwaway NATS, Postgres and model. Retries start at %s here, and at 60s in production.", config.BackoffBase)
			return withLocalServers(ctx, dir, 0, config, func(config server.Config) error {
				return runServer(ctx, config, func(ctx context.Context, srv *server.Server) error {
					defer cancel()
					t.client, t.api, t.metrics = srv.Client(), remote{URL: srv.URL()}, srv.Handler()
					if err := t.run(ctx); err != nil {
						return fmt.Errorf("the demo stopped: %w", err)
					}
					return nil
				})
			})
		},
	}
}

// demoConfig reads no setting from the environment, so that no real key or webhook
// is ever used.
func demoConfig(modelURL string) server.Config {
	c := server.DefaultConfig()
	c.LLMModel, c.LLMBaseURL, c.HTTPAddr, c.Log, c.Workers = "sim", modelURL, "127.0.0.1:0", new(zerolog.Nop()), 4
	c.BackoffBase, c.BackoffCap, c.TaskRetryDelay, c.ProbeInterval = 500*time.Millisecond, 15*time.Second, time.Second, time.Second
	return c
}
