package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/sim"
)

func newSimCommand() *cobra.Command {
	var (
		addr   string
		config sim.Config
	)
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Simulate a model provider, to rehearse failures at no cost",
		Long: `Simulate an OpenAI-compatible provider, and print the URL to set as RETAIND_LLM_BASE_URL.

While it runs, PUT /sim replaces its settings with those of the query, which takes
the names of the flags, and GET /sim counts its calls and tokens.`,
		Example: `  retaind sim --latency 200ms --fault unavailable --rate 0.1
  retaind sim --poison consolidate:server_error:POISON
  curl -X PUT 'http://127.0.0.1:8378/sim?fault=no_credit&for=2m'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := config.Validate(); err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", addr)
			if err != nil {
				return fmt.Errorf("--addr: %w", err)
			}
			server := &http.Server{Handler: sim.New(config), ReadHeaderTimeout: 10 * time.Second}
			// There is nothing to drain: to its clients, this is one more outage.
			defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })()
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s/v1\n", listener.Addr())
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:8378", "address to listen on; port 0 picks a free one")
	cmd.Flags().AddGoFlagSet(config.Flags())
	return cmd
}
