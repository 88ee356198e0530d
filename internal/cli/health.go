package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/api"
	"github.com/retaind/retaind/server"
)

// newHealthCommand is the image's health check, as the image has no curl.
func newHealthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Exit with 0 if the worker at RETAIND_HTTP_ADDR is ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := server.ConfigFromEnv()
			if err != nil {
				return err
			}
			err = remote{URL: api.LocalURL(config.HTTPAddr)}.call(cmd.Context(), http.MethodGet, "/readyz", nil, nil)
			if _, answered := errors.AsType[*remoteError](err); err != nil && !answered {
				return fmt.Errorf("no worker answers at %s: start one, or set RETAIND_HTTP_ADDR", config.HTTPAddr)
			}
			return err
		},
	}
}
