package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// remoteHelp ends the help of every command that talks to a worker.
const remoteHelp = "\n\nIt talks to the worker at RETAIND_URL (default http://127.0.0.1:8377),\nwith RETAIND_API_TOKEN if that is set."

func newOperatorCommands() []*cobra.Command {
	commands := []*cobra.Command{
		newStatusCommand(), newRecallCommand(), newContextCommand(), newFlushCommand(), newWakeCommand(), newReplayCommand(), newForgetCommand(),
		newSwitchCommand("pause", "Stop calling the model, in the whole fleet",
			"Paused. Events are still stored; `retaind resume` lets the model be called again."),
		newSwitchCommand("resume", "Call the model again after a pause", "Resumed."),
	}
	for _, cmd := range commands {
		cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + remoteHelp
		cmd.Flags().Bool("json", false, "print the worker's answer as JSON")
	}
	return commands
}

// askAndShow calls the worker, and prints its answer as JSON or through show.
func askAndShow[T any](cmd *cobra.Command, method, path string, body any, show func(io.Writer, T)) error {
	worker, err := loadRemote()
	if err != nil {
		return err
	}
	var answer T
	if err := worker.call(cmd.Context(), method, path, body, &answer); err != nil {
		return err
	}
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), answer)
	}
	var text strings.Builder
	show(&text, answer)
	_, err = io.WriteString(cmd.OutOrStdout(), text.String())
	return err
}

// chosenBank is the bank named by --bank or by the only argument, or "" if none
// was. An empty name is an error: it comes from an unset shell variable, and
// must not be taken to mean every bank.
func chosenBank(cmd *cobra.Command, args []string) (string, error) {
	flag := cmd.Flags().Lookup("bank")
	switch {
	case flag.Changed && len(args) > 0:
		return "", errors.New("name the bank once: with --bank, or as the argument")
	case flag.Changed:
		return flag.Value.String(), memory.CheckBank(flag.Value.String())
	case len(args) > 0:
		return args[0], memory.CheckBank(args[0])
	default:
		return "", nil
	}
}

// scopePath is the path of a bank's routes, or of the fleet's if bank is empty.
func scopePath(bank string) string {
	if bank == "" {
		return "/v1"
	}
	return bankPath(bank)
}

func newFlushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flush --bank BANK",
		Short: "End a bank's wait to batch, for all that it has been sent",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := chosenBank(cmd, args)
			if err != nil {
				return err
			}
			if bank == "" {
				return errors.New("name the bank to flush with --bank")
			}
			return askAndShow(cmd, http.MethodPost, bankPath(bank)+"/flush", nil, func(w io.Writer, _ view.Requested) {
				fmt.Fprintln(w, "Flushed. What the bank has been sent no longer waits to batch.")
			})
		},
	}
	cmd.Flags().String("bank", "", "the bank to flush")
	return cmd
}

func newWakeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wake [--bank BANK | --all]",
		Short: "Run parked and failed operations now, in one bank or in all",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := chosenBank(cmd, args)
			if err != nil {
				return err
			}
			if bank != "" && cmd.Flags().Changed("all") {
				return errors.New("wake one bank or --all, not both")
			}
			return askAndShow(cmd, http.MethodPost, scopePath(bank)+"/wake", nil, func(w io.Writer, answer view.Woken) {
				fmt.Fprintf(w, "Woke %s.\n", view.Plural(int64(answer.Woken), "operation"))
			})
		},
	}
	cmd.Flags().String("bank", "", "wake only this bank")
	cmd.Flags().Bool("all", false, "wake every bank, as is the default")
	return cmd
}

func newSwitchCommand(verb, short, done string) *cobra.Command {
	return &cobra.Command{
		Use:   verb,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return askAndShow(cmd, http.MethodPost, "/v1/"+verb, nil, func(w io.Writer, _ view.Paused) { fmt.Fprintln(w, done) })
		},
	}
}
