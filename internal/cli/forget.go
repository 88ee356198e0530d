package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
)

// parts are what can be forgotten of a bank. Each is a flag, and with an s a route.
var parts = []string{"document", "event", "fact", "observation"}

// chosenPart is the one of the parts that has its flag set, and its id. Both are empty if none has.
func chosenPart(cmd *cobra.Command) (part, id string, err error) {
	for _, name := range parts {
		switch flag := cmd.Flags().Lookup(name); {
		case !flag.Changed:
		case part != "":
			return "", "", fmt.Errorf("give only one of --%s and --%s", part, name)
		case flag.Value.String() == "":
			return "", "", fmt.Errorf("--%s is empty; to forget the whole bank, leave it out", name)
		default:
			part, id = name, flag.Value.String()
		}
	}
	return part, id, nil
}

func newForgetCommand() *cobra.Command {
	var all, yes bool
	cmd := &cobra.Command{
		Use:   "forget (--bank BANK [--document ID | --event ID | --fact ID | --observation ID] | --tenant TENANT --all)",
		Short: "Delete one item, a document, a bank or a whole tenant for good, with all that was learned from it",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scope, err := chosenScope(cmd, args)
			if err != nil {
				return err
			}
			bank := scope.Bank
			part, id, err := chosenPart(cmd)
			switch {
			case err != nil:
				return err
			case all && (scope.Tenant == "" || part != ""):
				return errors.New("--all forgets a whole tenant: give --tenant TENANT, and no bank or part of one")
			case bank == "" && !all:
				return errors.New("say what to forget: --bank BANK, and --document ID for only one document; or --tenant TENANT --all")
			}
			path, what := bankPath(bank), `the whole bank "`+printable(bank)+`"`
			if all {
				path, what = tenantPath(scope.Tenant), `the whole tenant "`+printable(scope.Tenant)+`"`
			}
			if part != "" {
				path += "/" + part + "s/" + pathSegment(id)
				what = "the " + part + ` "` + printable(id) + `" of the bank "` + printable(bank) + `"`
			}
			if part == "fact" || part == "observation" {
				what += ", with the text that it came from"
			}
			if !yes && onTerminal(cmd) {
				if err := confirmForget(cmd, what); err != nil {
					return err
				}
			}
			return askAndShow(cmd, http.MethodDelete, path, nil, func(w io.Writer, gone view.Forgotten) {
				if gone == (view.Forgotten{}) {
					fmt.Fprintf(w, "No event was stored under %s.\n", strings.Replace(what, "the whole ", "the ", 1))
					if part == "document" {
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
	for _, part := range parts {
		cmd.Flags().String(part, "", "forget only this "+part)
	}
	cmd.Flags().BoolVar(&all, "all", false, "forget every bank of the tenant")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask first, even on a terminal")
	return cmd
}

func confirmForget(cmd *cobra.Command, what string) error {
	if !confirm(cmd, "Forget "+what+"? This can't be undone.") {
		return errors.New("nothing was forgotten")
	}
	return nil
}
