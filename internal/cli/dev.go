package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/local"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/server"
)

func newDevCommand() *cobra.Command {
	var dir string
	var natsPort int
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a worker with its own NATS and Postgres",
		Long: `Run a worker with an embedded NATS and a private Postgres, both kept in --dir and on loopback only.
Once it is ready, DIR/env holds NATS_URL, DATABASE_URL and RETAIND_URL.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer surviveHangups()()
			config, err := server.ConfigFromEnv()
			if err != nil {
				return err
			}
			if natsPort < 0 || natsPort > 65535 {
				return errors.New("--nats-port must be from 0 to 65535")
			}
			config.LLMModel = cmp.Or(config.LLMModel, builtin.Name)
			warnOfTypos(config.Logger())
			return withLocalServers(cmd.Context(), dir, natsPort, config, func(config server.Config) error { return runDev(cmd.Context(), config, dir) })
		},
	}
	cmd.Flags().StringVar(&dir, "dir", ".retaind", "where the data is kept")
	cmd.Flags().IntVar(&natsPort, "nats-port", 4222, "the port of NATS; 0 picks a free one")
	return cmd
}

// withLocalServers starts NATS and Postgres in dir, points config at them, and
// stops them once use has returned.
func withLocalServers(ctx context.Context, dir string, natsPort int, config server.Config, use func(server.Config) error) (err error) {
	broker, err := local.StartNATS(local.NATSConfig{Dir: filepath.Join(dir, "nats"), Port: natsPort, SyncAlways: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Stop()) }()
	// NATS has locked the directory, so an env file in it was left by a run that was killed.
	if err := os.Remove(envFile(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	database, err := local.StartPostgres(ctx, local.PostgresConfig{Dir: filepath.Join(dir, "postgres")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()

	config.NATS = server.NATSConfig{URL: broker.URL(), Namespace: config.NATS.Namespace, SourcePrefix: config.NATS.SourcePrefix}
	config.DatabaseURL, config.DatabaseURLFile = database.URL(), ""
	return use(config)
}

func envFile(dir string) string { return filepath.Join(dir, "env") }

func runDev(ctx context.Context, config server.Config, dir string) error {
	defer os.Remove(envFile(dir)) // it is not there if the start failed
	return runServer(ctx, config, func(_ context.Context, srv *server.Server) error {
		env := fmt.Sprintf("NATS_URL=%s\nDATABASE_URL=%s\nRETAIND_URL=%s\n", config.NATS.URL, config.DatabaseURL, srv.URL())
		// Whoever waits for the file must never see half of it.
		draft := envFile(dir) + ".new"
		if err := os.WriteFile(draft, []byte(env), 0o600); err != nil {
			return err
		}
		log := config.Logger()
		log.Info().Str("env", envFile(dir)).Str("nats", config.NATS.URL).Str("dashboard", srv.URL()).Msg("local servers are up")
		return os.Rename(draft, envFile(dir))
	})
}
