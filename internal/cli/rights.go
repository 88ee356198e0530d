package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// requiredBank is [chosenBank] for a command that acts on exactly one.
func requiredBank(cmd *cobra.Command, args []string) (string, error) {
	bank, err := chosenBank(cmd, args)
	if err == nil && bank == "" {
		err = errors.New("name the bank with --bank")
	}
	return bank, err
}

func newCorrectCommand() *cobra.Command {
	var fact int64
	cmd := &cobra.Command{
		Use:     "correct --bank BANK --fact ID TEXT…",
		Short:   "Give a fact another text, and derive again what rested on the old one",
		Example: `  retaind correct --bank ana --fact 17 "Ana lives in Porto."`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := requiredBank(cmd, nil)
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("fact") {
				return errors.New("name the fact with --fact; `retaind recall --json` gives its id")
			}
			path, body := bankPath(bank)+"/facts/"+strconv.FormatInt(fact, 10), map[string]string{"text": strings.Join(args, " ")}
			return askAndShow(cmd, http.MethodPatch, path, body, func(w io.Writer, f view.Fact) {
				fmt.Fprintf(w, "Fact %d now reads: %s\n", f.ID, printable(f.Text))
			})
		},
	}
	cmd.Flags().String("bank", "", "the bank")
	cmd.Flags().Int64Var(&fact, "fact", 0, "the id of the fact")
	return cmd
}

func newRebuildCommand() *cobra.Command {
	var dryRun, yes bool
	cmd := &cobra.Command{
		Use:   "rebuild --bank BANK",
		Short: "Derive a bank again from its events, which costs model calls",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := requiredBank(cmd, args)
			if err != nil {
				return err
			}
			path, estimateOnly := bankPath(bank)+"/rebuild", map[string]bool{"dry_run": true}
			if !dryRun && !yes && onTerminal(cmd) {
				worker, err := loadRemote()
				if err != nil {
					return err
				}
				var estimate memory.Rebuild
				if err := worker.call(cmd.Context(), http.MethodPost, path, estimateOnly, &estimate); err != nil {
					return err
				}
				if !estimate.Running && !confirm(cmd, describeRebuild(estimate)+"Rebuild it?") {
					return errors.New("nothing was rebuilt")
				}
			}
			return askAndShow(cmd, http.MethodPost, path, map[string]bool{"dry_run": dryRun}, showRebuild)
		},
	}
	cmd.Flags().String("bank", "", "the bank")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "estimate the cost, and change nothing")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask first, even on a terminal")
	return cmd
}

func describeRebuild(r memory.Rebuild) string {
	cost := ""
	if r.Cost > 0 {
		cost = ", which cost " + view.Money(r.Cost)
	}
	return fmt.Sprintf("A rebuild reads %s again, in about %s and up to %s%s.\n",
		view.Plural(r.Events, "event"), view.Plural(r.Calls, "call"), view.Plural(r.InputTokens+r.OutputTokens, "token"), cost)
}

func showRebuild(w io.Writer, r memory.Rebuild) {
	fmt.Fprint(w, describeRebuild(r))
	if r.Started {
		fmt.Fprintln(w, "Started. The old facts and observations answer recall until the new ones are complete.")
	} else if r.Running {
		fmt.Fprintln(w, "One is running already. `retaind status` shows what is left.")
	}
}
