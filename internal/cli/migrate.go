package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/persistence"
)

func newMigrateCommand() *cobra.Command {
	var streams, dropVectors, asJSON bool
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the schema at DATABASE_URL up to date",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			s, err := loadSettings()
			if err != nil {
				return err
			}
			store, err := openStore(ctx, s)
			if err != nil {
				return err
			}
			defer store.Close()
			applied, err := store.Migrate(ctx)
			if err == nil && dropVectors {
				err = store.DropVectors(ctx)
			}
			if err != nil {
				return fmt.Errorf("DATABASE_URL, at %s: %w", store.Address(), err)
			}
			if streams {
				if err := createStreams(ctx, s, store); err != nil {
					return err
				}
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]int{"applied": applied})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The schema is up to date. Migrations applied now: %d.\n", applied)
			return err
		},
	}
	cmd.Flags().BoolVar(&streams, "streams", false, "also create the streams and consumers, for workers that may not")
	cmd.Flags().BoolVar(&dropVectors, "drop-vectors", false, "also delete every embedding, so that another model can make them anew")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// createStreams waits for no server, unlike a worker.
func createStreams(ctx context.Context, s settings, store *persistence.Store) error {
	js, err := s.NATS.connect()
	if err != nil {
		return fmt.Errorf("NATS_URL: %w", err)
	}
	defer js.Conn().Close()
	v, config := &service{settings: s}, s.workerConfig()
	defer v.close()
	v.addModels(&config) // an embedder has a consumer of its own
	config.Store, config.JetStream, config.Streams.Existing = store, js, false
	worker, err := consumer.New(config)
	if err != nil {
		return err
	}
	return worker.Prepare(ctx)
}
