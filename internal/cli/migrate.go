package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/server"
)

func newMigrateCommand() *cobra.Command {
	var options server.MigrateOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the schema at DATABASE_URL up to date",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := server.ConfigFromEnv()
			if err != nil {
				return err
			}
			applied, err := server.Migrate(cmd.Context(), config, options)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]int{"applied": applied})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The schema is up to date. Migrations applied now: %d.\n", applied)
			return err
		},
	}
	cmd.Flags().BoolVar(&options.Streams, "streams", false, "also create the streams and consumers, for workers that may not")
	cmd.Flags().BoolVar(&options.DropVectors, "drop-vectors", false, "also delete every embedding, so that another model can make them anew")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
