package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
)

func newKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "List the keys that open a tenant or a bank; create and revoke them",
		Args:  cobra.NoArgs,
		RunE:  listKeys,
	}
	list := &cobra.Command{Use: "list", Short: "List keys, without their secrets", Args: cobra.NoArgs, RunE: listKeys}
	cmd.AddCommand(talkingToAWorker(newCreateKeyCommand(), list, newRevokeKeyCommand())...)
	return cmd
}

func newCreateKeyCommand() *cobra.Command {
	var request view.KeyRequest
	cmd := &cobra.Command{
		Use:     "create (--tenant TENANT | --bank BANK) --access ACCESS",
		Short:   "Make a key, and print it this once",
		Example: "  KEY=$(retaind keys create --tenant acme --access write --name backend)",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if request.Scope, err = chosenScope(cmd, nil); err != nil {
				return err
			}
			if request.IsFleet() {
				return errors.New("say what the key opens: --tenant TENANT, or --bank BANK")
			}
			return askAndShow(cmd, http.MethodPost, "/v1/keys", request, func(w io.Writer, key view.NewKey) {
				cmd.PrintErrf("The key %s has %s access to %s, which covers %s so far. It is not shown again.\n",
					printable(key.ID), printable(key.Access), printable(key.String()), view.Plural(key.Banks, "bank"))
				fmt.Fprintln(w, printable(key.Secret))
			})
		},
	}
	cmd.Flags().String("bank", "", "open only this bank")
	cmd.Flags().StringVar(&request.Access, "access", "", "one of "+strings.Join(auth.AccessNames(), ", "))
	cmd.Flags().StringVar(&request.Name, "name", "", "a note on what the key is for")
	return cmd
}

func newRevokeKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "End a key, on every worker within five seconds",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			worker, err := loadRemote()
			if err != nil {
				return err
			}
			// Whoever finds a leaked key has the key, and not its id. Only the id is sent.
			id := auth.IDOf(args[0])
			if err := worker.call(cmd.Context(), http.MethodDelete, "/v1/keys/"+pathSegment(id), nil, nil); err != nil {
				return err
			}
			return showAnswer(cmd, map[string]string{"revoked": id}, func(w io.Writer, _ map[string]string) { fmt.Fprintf(w, "Revoked %s.\n", printable(id)) })
		},
	}
}

func listKeys(cmd *cobra.Command, _ []string) error {
	tenant, err := chosenTenant(cmd)
	if err != nil {
		return err
	}
	return listAndShow(cmd, scopedPath(view.Scope{Tenant: tenant}, "/keys"), func(w io.Writer, keys []view.Key) {
		if len(keys) == 0 {
			fmt.Fprintln(w, "No keys. `retaind keys create` makes one.")
			return
		}
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tOPENS\tACCESS\tCREATED\tNAME")
		for _, k := range keys {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", printable(k.ID), printable(k.String()), printable(k.Access),
				k.CreatedAt.UTC().Format(time.DateOnly), printable(k.Name))
		}
		_ = table.Flush() // w is in memory
	})
}
