package cli

import (
	"context"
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

var errReadTwice = errors.New("a tenant's export is read twice, so name a file, and not a pipe")

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import (--bank BANK | --tenant TENANT) FILE",
		Short: "Store an export in banks that hold no events, with no model call",
		Long: `Store an export in banks that hold no events, with no model call.

With a bank, the FILE - is standard input. With only a tenant, the FILE is that tenant's export,
and its settings and all its banks are stored. If that stops part-way, run it again.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scope, err := chosenScope(cmd, nil)
			switch {
			case err != nil:
				return err
			case scope.IsFleet():
				return errors.New("name the bank with --bank, or the tenant with --tenant")
			case args[0] == "-" && scope.Bank == "":
				return errReadTwice
			}
			worker, err := loadRemote()
			if err != nil {
				return err
			}
			var imported memory.Imported
			if args[0] == "-" {
				imported, err = worker.importBank(cmd.Context(), scope.Bank, cmd.InOrStdin())
			} else {
				imported, err = worker.importFile(cmd.Context(), scope, args[0])
			}
			if err != nil {
				return err
			}
			return showAnswer(cmd, imported, showImported)
		},
	}
	cmd.Flags().String("bank", "", "the bank to import into")
	return cmd
}

func (r remote) importFile(ctx context.Context, scope view.Scope, name string) (memory.Imported, error) {
	file, err := os.Open(name)
	if err != nil {
		return memory.Imported{}, err
	}
	defer func() { _ = file.Close() }()
	switch info, err := file.Stat(); {
	case err != nil:
		return memory.Imported{}, err
	case info.IsDir():
		return memory.Imported{}, fmt.Errorf("%s is a directory: name a file from `retaind export`", printable(name))
	case scope.Bank != "":
		return r.importBank(ctx, scope.Bank, file)
	case !info.Mode().IsRegular():
		return memory.Imported{}, errReadTwice
	default:
		return r.importTenant(ctx, scope.Tenant, file)
	}
}

func (r remote) importBank(ctx context.Context, bank string, file io.Reader) (imported memory.Imported, err error) {
	err = r.exchange(ctx, http.MethodPost, bankPath(bank)+"/import", "application/x-ndjson", io.NopCloser(file), 0, r.decodeInto(&imported))
	return imported, err
}

func showImported(w io.Writer, i memory.Imported) {
	if i.Repeated {
		fmt.Fprintln(w, "These events have been imported already, so nothing was changed.")
		return
	}
	fmt.Fprintf(w, "Imported %s, %s, %s and %s.\n", view.Plural(int64(i.Events), "event"), view.Plural(int64(i.Facts), "fact"),
		view.Plural(int64(i.Observations), "observation"), view.Plural(int64(i.MentalModels), "mental model"))
	if len(i.Skipped) > 0 {
		fmt.Fprintf(w, "Left out, since only the fleet's token may import them: %s.\n", printable(strings.Join(i.Skipped, ", ")))
	}
}
