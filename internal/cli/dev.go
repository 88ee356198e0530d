package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/local"
	"github.com/retaind/retaind/model/builtin"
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
			s, err := loadLocalSettings()
			if err != nil {
				return err
			}
			if natsPort < 0 || natsPort > 65535 {
				return errors.New("--nats-port must be from 0 to 65535")
			}
			s.Model = cmp.Or(s.Model, builtin.Name)
			log := s.logger(cmd.ErrOrStderr())
			warnOfTypos(log)
			return withLocalServers(cmd.Context(), dir, natsPort, s, log, func(v *service) error { return runDev(cmd.Context(), v, dir) })
		},
	}
	cmd.Flags().StringVar(&dir, "dir", ".retaind", "where the data is kept")
	cmd.Flags().IntVar(&natsPort, "nats-port", 4222, "the port of NATS; 0 picks a free one")
	return cmd
}

// withLocalServers calls use with a service whose servers live in dir for as long as the call.
func withLocalServers(ctx context.Context, dir string, natsPort int, s settings, log zerolog.Logger, use func(*service) error) (err error) {
	broker, err := local.StartNATS(local.NATSConfig{Dir: filepath.Join(dir, "nats"), Port: natsPort, SyncAlways: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Stop()) }()
	// The directory is ours now, so the addresses in it are those of a run that was killed.
	if err := os.Remove(envFile(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	database, err := local.StartPostgres(ctx, local.PostgresConfig{Dir: filepath.Join(dir, "postgres")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()

	s.NATS, s.DatabaseURL = natsSettings{URL: broker.URL(), Namespace: s.NATS.Namespace, SourcePrefix: s.NATS.SourcePrefix}, database.URL()
	v, err := newService(ctx, s, log)
	if err != nil {
		return err
	}
	defer v.close()
	return use(v)
}

func envFile(dir string) string { return filepath.Join(dir, "env") }

func runDev(ctx context.Context, v *service, dir string) error {
	defer os.Remove(envFile(dir)) // it is not there if the start failed
	return v.run(ctx, func(_ context.Context, url string) error {
		env := fmt.Sprintf("NATS_URL=%s\nDATABASE_URL=%s\nRETAIND_URL=%s\n", v.settings.NATS.URL, v.settings.DatabaseURL, url)
		// Whoever waits for the file must never see half of it.
		draft := envFile(dir) + ".new"
		if err := os.WriteFile(draft, []byte(env), 0o600); err != nil {
			return err
		}
		v.log.Info().Str("env", envFile(dir)).Str("nats", v.settings.NATS.URL).Str("dashboard", url).Msg("local servers are up")
		return os.Rename(draft, envFile(dir))
	})
}
