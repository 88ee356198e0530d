package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/retaind/retaind/internal/view"
)

func newForgetCommand() *cobra.Command {
	var (
		document string
		all, yes bool
	)
	cmd := &cobra.Command{
		Use:   "forget (--bank BANK [--document ID] | --tenant TENANT --all)",
		Short: "Delete a document, a bank or a whole tenant for good, with all that was learned from it",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scope, err := chosenScope(cmd, args)
			bank := scope.Bank
			switch {
			case err != nil:
				return err
			case all && (scope.Tenant == "" || cmd.Flags().Changed("document")):
				return errors.New("--all forgets a whole tenant: give --tenant TENANT, and no bank or document")
			case bank == "" && !all:
				return errors.New("say what to forget: --bank BANK, and --document ID for only one document; or --tenant TENANT --all")
			case cmd.Flags().Changed("document") && document == "":
				return errors.New("--document is empty; to forget the whole bank, leave it out")
			}
			path, what := bankPath(bank), `the whole bank "`+printable(bank)+`"`
			if all {
				path, what = tenantPath(scope.Tenant), `the whole tenant "`+printable(scope.Tenant)+`"`
			}
			if document != "" {
				path += "/documents/" + pathSegment(document)
				what = `the document "` + printable(document) + `" of the bank "` + printable(bank) + `"`
			}
			if in, ok := cmd.InOrStdin().(*os.File); ok && !yes && term.IsTerminal(int(in.Fd())) {
				if err := confirmForget(cmd, what); err != nil {
					return err
				}
			}
			return askAndShow(cmd, http.MethodDelete, path, nil, func(w io.Writer, gone view.Forgotten) {
				if gone == (view.Forgotten{}) {
					fmt.Fprintf(w, "No event was stored under %s.\n", strings.Replace(what, "the whole ", "the ", 1))
					if document != "" {
						fmt.Fprintln(w, "Ids are case-sensitive, and a text file's document is its base name, such as notes.txt.")
					}
					return
				}
				fmt.Fprintf(w, "Forgot %s: %s, %s, %s.\n", what, view.Plural(int64(gone.Events), "event"),
					view.Plural(int64(gone.Facts), "fact"), view.Plural(int64(gone.Observations), "observation"))
			})
		},
	}
	cmd.Flags().String("bank", "", "the bank")
	cmd.Flags().StringVar(&document, "document", "", "forget only this document")
	cmd.Flags().BoolVar(&all, "all", false, "forget every bank of the tenant")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask first, even on a terminal")
	return cmd
}

func confirmForget(cmd *cobra.Command, what string) error {
	cmd.PrintErrf("Forget %s? This can't be undone. [y/N] ", what)
	// A read can't be interrupted, and Ctrl-C must still end the command.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
	case line := <-typed:
		if line == "y" || line == "yes" {
			return nil
		}
	}
	return errors.New("nothing was forgotten")
}
