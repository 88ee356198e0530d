package main

import (
	"net/http"

	"github.com/spf13/cobra"
)

// newHealthCommand is the image's health check, as the image has no curl.
func newHealthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Exit with 0 if the worker at RETAIND_HTTP_ADDR is ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := loadLocalSettings()
			if err != nil {
				return err
			}
			return remote{URL: localURL(s.HTTPAddr)}.call(cmd.Context(), http.MethodGet, "/readyz", nil, nil)
		},
	}
}
