package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export (--bank BANK | --tenant TENANT)",
		Short:   "Write a bank, or all of a tenant's, to standard output as JSON lines",
		Example: "  retaind export --bank ana > ana.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scope, err := chosenScope(cmd, args)
			path := bankPath(scope.Bank)
			switch {
			case err != nil:
				return err
			case scope.IsFleet():
				return errors.New("say what to export: --bank BANK or --tenant TENANT")
			case scope.Bank == "":
				path = tenantPath(scope.Tenant)
			}
			worker, err := loadRemote()
			if err != nil {
				return err
			}
			return worker.exchange(cmd.Context(), http.MethodGet, path+"/export", "application/json", nil, 0, func(answer io.Reader) error {
				return saveExport(cmd, scope, answer)
			})
		},
	}
	cmd.Flags().String("bank", "", "the bank")
	return cmd
}

// saveExport warns of an export with no events, since a mistyped name gives one too.
func saveExport(cmd *cobra.Command, scope view.Scope, export io.Reader) error {
	const small = 64 << 10
	var start bytes.Buffer
	out := cmd.OutOrStdout()
	_, err := io.Copy(io.MultiWriter(out, &start), io.LimitReader(export, small))
	if err == nil {
		_, err = io.Copy(out, export)
	}
	if err != nil {
		return fmt.Errorf("the export was cut short, and can't be imported: %w", err)
	}
	if start.Len() < small && !bytes.Contains(start.Bytes(), []byte("\n"+`{"type":"event"`)) {
		fmt.Fprintf(cmd.ErrOrStderr(), "The export of %s holds no events. Check the name.\n", printable(scope.String()))
	}
	return nil
}
