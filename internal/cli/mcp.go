package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/mcp"
	"github.com/retaind/retaind/memory"
)

func newMCPCommand() *cobra.Command {
	const short = "Offer a bank to an MCP host, on standard input and output"
	cmd := &cobra.Command{
		Use:     "mcp --bank BANK",
		Short:   short,
		Long:    short + "." + remoteHelp,
		Example: "  claude mcp add memory -- retaind mcp --bank ana",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := chosenBank(cmd, args)
			if err != nil {
				return err
			}
			if bank == "" {
				return errors.New("say which bank to offer: retaind mcp --bank BANK")
			}
			if err := memory.CheckBank(bank); err != nil {
				return err
			}
			worker, err := loadRemote()
			if err != nil {
				return err
			}
			err = mcp.Relay(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), worker.URL+"/mcp/"+pathSegment(bank), &http.Client{Transport: toWorker{}})
			if cmd.Context().Err() != nil { // A host may stop its servers with a signal.
				return nil
			}
			return err
		},
	}
	cmd.Flags().String("bank", "", "the bank to offer")
	addTenantFlag(cmd)
	return cmd
}

// toWorker adds the token to a request, reading its file each time since the command may run
// for days. It makes an error of the worker's refusal, whose words an MCP client would drop.
type toWorker struct{}

func (toWorker) RoundTrip(r *http.Request) (*http.Response, error) {
	worker, err := loadRemote()
	if err != nil {
		return nil, err
	}
	if r = r.Clone(r.Context()); worker.Token != "" {
		r.Header.Set("Authorization", "Bearer "+worker.Token)
	}
	resp, err := http.DefaultTransport.RoundTrip(r)
	switch {
	case err != nil:
		return nil, fmt.Errorf("no worker answers at %s (%w): start one with `retaind dev` or `retaind serve`, or set RETAIND_URL", worker.URL, err)
	case resp.StatusCode < http.StatusMultipleChoices, resp.StatusCode == http.StatusBadRequest: // MCP's own errors have that status.
		return resp, nil
	default:
		defer func() { _ = resp.Body.Close() }()
		return nil, worker.refusal(resp)
	}
}
