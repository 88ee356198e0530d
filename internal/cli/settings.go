package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
)

func newSettingsCommand() *cobra.Command {
	show := func(cmd *cobra.Command, _ []string) error { return askSettings(cmd, http.MethodGet, nil) }
	cmd := &cobra.Command{
		Use:   "settings [--tenant TENANT] [--bank BANK]",
		Short: "Show and change the live settings of the fleet, a tenant or a bank",
		Args:  cobra.NoArgs,
		RunE:  show,
	}
	cmd.PersistentFlags().String("bank", "", "act on this bank's settings, and not the fleet's or the tenant's")
	cmd.AddCommand(talkingToAWorker(
		&cobra.Command{Use: "show", Short: "Show each value in force, and the level that it comes from", Args: cobra.NoArgs, RunE: show},
		&cobra.Command{
			Use:   "set NAME=VALUE...",
			Short: "Change settings, on every worker and with no restart",
			Long: `Change settings, on every worker and with no restart. If any is refused, none changes.

  daily_tokens   tokens in a UTC day; 0 is no limit
  max_in_flight  model calls at once; 0 is no limit
  paused         true stops model calls
  batch_wait     how long work waits to share a call, such as 5m
  keep_for       the age at which events are deleted for good, such as 30d; 0 keeps them
  instructions   text that steers extraction and consolidation
  mental_models  templates for each bank, such as '{"home": "Where do they live?"}'`,
			Example: "  retaind settings set --tenant acme daily_tokens=2000000 instructions='Keep no health data.'",
			Args:    cobra.MinimumNArgs(1),
			RunE:    patchSettings(assignment),
		},
		&cobra.Command{
			Use:   "clear NAME...",
			Short: "Unset settings, so that the level above decides",
			Args:  cobra.MinimumNArgs(1),
			RunE:  patchSettings(func(name string) (string, json.RawMessage, error) { return name, nil, nil }),
		},
	)...)
	return cmd
}

// patchSettings sends what read makes of each argument. A nil value clears its setting.
func patchSettings(read func(arg string) (string, json.RawMessage, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		patch := view.SettingsPatch{}
		for _, arg := range args {
			name, value, err := read(arg)
			if err != nil {
				return err
			}
			if _, repeated := patch[name]; repeated {
				return fmt.Errorf("give %.40q only once", name)
			}
			patch[name] = value
		}
		return askSettings(cmd, http.MethodPatch, patch)
	}
}

func assignment(arg string) (string, json.RawMessage, error) {
	name, text, found := strings.Cut(arg, "=")
	if !found {
		return "", nil, fmt.Errorf("%.40q is not NAME=VALUE: put no space around =, and quote a value that has spaces", arg)
	}
	return name, view.SettingFromText(name, text), nil
}

func askSettings(cmd *cobra.Command, method string, body any) error {
	scope, err := chosenScope(cmd, nil)
	if err != nil {
		return err
	}
	path := scopedPath(scope, "/settings")
	if scope.Tenant != "" {
		path = tenantPath(scope.Tenant) + "/settings"
	}
	return askAndShow(cmd, method, path, body, func(w io.Writer, settings view.Settings) {
		fmt.Fprintf(w, "In force for %s:\n", printable(scope.String()))
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "SETTING\tFROM\tVALUE")
		for _, name := range view.SettingNames() {
			s, value := settings[name], settings.Describe(name)
			if s.Own != nil && s.Level != scope.Level() {
				value += " (set to " + view.SettingText(s.Own) + " here)"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", name, printable(s.Level), printable(value))
		}
		_ = table.Flush() // w is in memory
	})
}
