package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

func newServeCommand() *cobra.Command {
	var noMigrate bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a worker against NATS_URL and DATABASE_URL",
		Long: `Run a worker against NATS_URL and DATABASE_URL, with the model named by RETAIND_LLM_MODEL.
Run as many as you like. SIGTERM drains. docs/settings.md lists the settings.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := loadSettings()
			if err != nil {
				return err
			}
			if s.Model == "" {
				return errors.New("RETAIND_LLM_MODEL must name a model, or be builtin for the rule-based one")
			}
			s.Migrate = s.Migrate && !noMigrate
			log := s.logger(cmd.ErrOrStderr())
			warnOfTypos(log)
			v, err := newService(cmd.Context(), s, log)
			if err != nil {
				return err
			}
			defer v.close()
			return v.run(cmd.Context(), func(context.Context, string) error { return nil })
		},
	}
	cmd.Flags().BoolVar(&noMigrate, "no-migrate", false, "check the schema, and don't migrate it")
	return cmd
}
