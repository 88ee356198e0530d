package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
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
			if err == nil {
				_, err = store.Join(ctx, string(s.NATS.Namespace))
			}
			if err == nil && dropVectors {
				err = store.DropVectors(ctx)
			}
			if err != nil {
				return fmt.Errorf("DATABASE_URL, at %s: %w", store.Address(), err)
			}
			if streams {
				if err := createStreams(ctx, s, cmd.ErrOrStderr()); err != nil {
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

func createStreams(ctx context.Context, s settings, logs io.Writer) error {
	s.CreateStreams = true
	v, err := newService(ctx, s, s.logger(logs))
	if err != nil {
		return err
	}
	defer v.close()
	if err := v.worker.Prepare(ctx); err != nil {
		return fmt.Errorf("NATS at %s: %w", s.NATS.address(), err)
	}
	return nil
}
