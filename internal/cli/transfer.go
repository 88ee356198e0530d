package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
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

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --bank BANK FILE",
		Short: "Store an export in a bank that holds no events, with no model call",
		Long:  "Store an export in a bank that holds no events, with no model call.\nThe FILE - is standard input.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := requiredBank(cmd, nil)
			if err != nil {
				return err
			}
			worker, err := loadRemote()
			if err != nil {
				return err
			}
			source := cmd.InOrStdin()
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer func() { _ = file.Close() }()
				if info, err := file.Stat(); err == nil && info.IsDir() {
					return fmt.Errorf("%s is a directory: name a file from `retaind export`", printable(args[0]))
				}
				source = file
			}
			var imported memory.Imported
			err = worker.exchange(cmd.Context(), http.MethodPost, bankPath(bank)+"/import", "application/x-ndjson", io.NopCloser(source), 0, worker.decodeInto(&imported))
			if err != nil {
				return err
			}
			return showAnswer(cmd, imported, showImported)
		},
	}
	cmd.Flags().String("bank", "", "the bank to import into")
	return cmd
}

func showImported(w io.Writer, i memory.Imported) {
	if i.Repeated {
		fmt.Fprintln(w, "The bank has had these events already, so nothing was changed.")
		return
	}
	fmt.Fprintf(w, "Imported %s, %s, %s and %s.\n", view.Plural(int64(i.Events), "event"), view.Plural(int64(i.Facts), "fact"),
		view.Plural(int64(i.Observations), "observation"), view.Plural(int64(i.MentalModels), "mental model"))
	if len(i.Skipped) > 0 {
		fmt.Fprintf(w, "Left out, since only the fleet's token may import them: %s.\n", printable(strings.Join(i.Skipped, ", ")))
	}
}
