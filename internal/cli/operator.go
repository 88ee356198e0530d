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
const remoteHelp = "\n\nIt talks to the worker at RETAIND_URL (default http://127.0.0.1:8377),\nwith the token or key in RETAIND_API_TOKEN if that is set."

func newOperatorCommands() []*cobra.Command {
	return talkingToAWorker(
		newSettingsCommand(), newKeysCommand(), newTenantsCommand(),
		newStatusCommand(), newRecallCommand(), newContextCommand(), newFlushCommand(), newWakeCommand(), newReplayCommand(), newForgetCommand(),
		newReflectCommand(), newCorrectCommand(), newExportCommand(), newImportCommand(), newRebuildCommand(),
		newSwitchCommand("pause", "Stop calling the model, in the whole fleet",
			"Paused. Events are still stored; `retaind resume` lets the model be called again."),
		newSwitchCommand("resume", "Call the model again after a pause", "Resumed."),
	)
}

// talkingToAWorker gives commands the help and the flags that all such commands share.
func talkingToAWorker(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + remoteHelp
		addTenantFlag(cmd)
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
	return showAnswer(cmd, answer, show)
}

// listAndShow is [askAndShow] for all the pages of a list.
func listAndShow[T any](cmd *cobra.Command, path string, show func(io.Writer, []T)) error {
	worker, err := loadRemote()
	if err != nil {
		return err
	}
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for all := (view.List[T]{Items: []T{}}); ; {
		var page view.List[T]
		if err := worker.call(cmd.Context(), http.MethodGet, path+separator+"cursor="+all.Next, nil, &page); err != nil {
			return err
		}
		if all.Items, all.Next = append(all.Items, page.Items...), page.Next; all.Next == "" {
			return showAnswer(cmd, all, func(w io.Writer, all view.List[T]) { show(w, all.Items) })
		}
	}
}

func showAnswer[T any](cmd *cobra.Command, answer T, show func(io.Writer, T)) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), answer)
	}
	var text strings.Builder
	show(&text, answer)
	_, err := io.WriteString(cmd.OutOrStdout(), text.String())
	return err
}

// chosenBank is the bank named by --bank or by the only argument, or "" if none
// was. An empty name is an error: it comes from an unset shell variable, and
// must not be taken to mean every bank. A chosen tenant is put before the name.
func chosenBank(cmd *cobra.Command, args []string) (string, error) {
	tenant, err := chosenTenant(cmd)
	var bank string
	switch flag := cmd.Flags().Lookup("bank"); {
	case err != nil:
		return "", err
	case flag.Changed && len(args) > 0:
		return "", errors.New("name the bank once: with --bank, or as the argument")
	case flag.Changed:
		bank = flag.Value.String()
	case len(args) > 0:
		bank = args[0]
	default:
		return "", nil
	}
	return fullName(tenant, bank), cmp.Or(memory.CheckBank(bank), memory.CheckBank(fullName(tenant, bank)))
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
			scope, err := chosenScope(cmd, args)
			if err != nil {
				return err
			}
			if scope.Bank != "" && cmd.Flags().Changed("all") {
				return errors.New("wake one bank or --all, not both")
			}
			return askAndShow(cmd, http.MethodPost, scopedPath(scope, "/wake"), nil, func(w io.Writer, answer view.Woken) {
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
			if tenant, err := chosenTenant(cmd); err != nil || tenant != "" {
				return fmt.Errorf("%s acts on the whole fleet, and not on a tenant: leave out --tenant, and unset RETAIND_TENANT; "+
					"a tenant has the setting paused, which `retaind settings` sets and clears", verb)
			}
			return askAndShow(cmd, http.MethodPost, "/v1/"+verb, nil, func(w io.Writer, _ view.Paused) { fmt.Fprintln(w, done) })
		},
	}
}
