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

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/sim"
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

			s := demoSettings(provider.URL + "/v1")
			t := &tour{out: cmd.OutOrStdout(), model: model, began: time.Now()}
			t.say("Starting a throwaway NATS, Postgres and model. Retries start at %s here, and at 60s in production.", s.BackoffBase)
			return withLocalServers(ctx, dir, 0, s, zerolog.Nop(), func(v *service) error {
				return v.run(ctx, func(ctx context.Context, url string) (err error) {
					defer cancel()
					t.service, t.read = v, browse.New(v.store)
					if t.client, err = client.New(v.js, client.WithURL(url)); err != nil {
						return err
					}
					if err := t.run(ctx); err != nil {
						return fmt.Errorf("the demo stopped: %w", err)
					}
					return nil
				})
			})
		},
	}
}

// demoSettings read nothing from the environment, so that no real key or
// webhook is ever used. What is zero here gets the worker's default.
func demoSettings(modelURL string) settings {
	return settings{
		Model: "sim", BaseURL: modelURL, HTTPAddr: "127.0.0.1:0", Migrate: true, CreateStreams: true,
		BackoffBase: 500 * time.Millisecond, BackoffCap: 15 * time.Second, ExtractAttempts: 2, AutoReplays: 2, TaskRetryDelay: time.Second,
		BreakerFailures: 5, ProbeInterval: time.Second, Lease: 30 * time.Second, Workers: 4,
	}
}
