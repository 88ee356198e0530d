package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/internal/env"
	"github.com/retaind/retaind/server"
)

func newServeCommand() *cobra.Command {
	var noMigrate bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a worker against NATS_URL and DATABASE_URL",
		Long: `Run a worker against NATS_URL and DATABASE_URL, with the model named by RETAIND_LLM_MODEL.
Run as many as you like. SIGTERM drains, and SIGHUP rereads the secrets' files.
docs/settings.md lists the settings.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer surviveHangups()()
			config, err := server.ConfigFromEnv()
			if err != nil {
				return err
			}
			config.Migrate = config.Migrate && !noMigrate
			warnOfTypos(config.Logger())
			return runServer(cmd.Context(), config, func(context.Context, *server.Server) error { return nil })
		},
	}
	cmd.Flags().BoolVar(&noMigrate, "no-migrate", false, "check the schema, and don't migrate it")
	return cmd
}

// runServer runs a server until ctx ends, and calls ready once it is working. An
// error from ready stops it.
func runServer(ctx context.Context, config server.Config, ready func(context.Context, *server.Server) error) error {
	srv, err := server.New(ctx, config)
	if err != nil {
		return err
	}
	defer srv.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return srv.Run(ctx) })
	group.Go(func() error {
		select {
		case <-srv.Ready():
			return ready(ctx, srv)
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

// surviveHangups answers SIGHUP, which tools send after they rotate a secret, until stop
// is called. A secret's file is read again for each use anyway, so what is left to do
// is to read them all now, and say whether they are good.
func surviveHangups() (stop func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			config, err := server.ConfigFromEnv()
			_, natsErr := server.NATSConfigFromEnv()
			log := config.Logger()
			if err := errors.Join(err, natsErr); err != nil {
				log.Error().Err(err).Msg("SIGHUP: a secret's file can't be used; going on with its last good value")
			} else {
				log.Info().Msg("SIGHUP: read the secrets' files again")
			}
		}
	}()
	return func() { signal.Stop(hangups); close(hangups) }
}

// warnOfTypos names the RETAIND_ variables that nothing reads. They are no
// error, since Kubernetes adds such names for a service called retaind.
func warnOfTypos(log zerolog.Logger) {
	known := append(env.Names(server.Config{}, remote{}), "RETAIND_POSTGRES_BIN")
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		ours := strings.HasPrefix(name, "RETAIND_") && !strings.HasPrefix(name, "RETAIND_SERVICE_") && !strings.HasPrefix(name, "RETAIND_PORT")
		if ours && value != "" && !slices.Contains(known, name) {
			log.Warn().Str("variable", name).Msg("there is no such setting; it is ignored")
		}
	}
}
