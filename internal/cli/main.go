package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/version"
)

// Main runs the command line, and exits if it fails. The release may be empty.
func Main(release string) {
	version.Release = release
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal drains. A second one gets its default action, and kills.
	context.AfterFunc(ctx, stop)
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "retaind:", err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "retaind",
		Short:         "Long-term memory for AI agents, on NATS JetStream and Postgres",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newDemoCommand(), newDevCommand(), newServeCommand(), newSimCommand(), newRetainCommand())
	root.AddCommand(newMigrateCommand(), newVersionCommand(), newHealthCommand(), newMCPCommand())
	root.AddCommand(newOperatorCommands()...)
	return root
}
