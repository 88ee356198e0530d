package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line, and exits if it fails. The version may be empty.
func Main(version string) {
	release = version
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
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newDemoCommand(), newDevCommand(), newServeCommand(), newSimCommand(), newRetainCommand())
	root.AddCommand(newMigrateCommand(), newVersionCommand(), newHealthCommand())
	root.AddCommand(newOperatorCommands()...)
	return root
}
