package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/memory"
)

func newContextCommand() *cobra.Command {
	var query memory.ContextQuery
	cmd := &cobra.Command{
		Use:     "context --bank BANK [MESSAGE...]",
		Short:   "Print what a bank remembers, as a block for a system prompt",
		Example: "  retaind context --bank ana what should I cook tonight\n  retaind context --bank ana --max-tokens 300",
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := chosenBank(cmd, nil)
			if err != nil {
				return err
			}
			if bank == "" {
				return errors.New("say which bank to ask: retaind context --bank BANK MESSAGE")
			}
			query.Text = strings.Join(args, " ")
			return askAndShow(cmd, http.MethodPost, bankPath(bank)+"/context", query, func(w io.Writer, block memory.Context) {
				if block.Text == "" { // The output may be piped into a prompt.
					fmt.Fprintln(cmd.ErrOrStderr(), "The bank remembers nothing that fits.")
				}
				for line := range strings.Lines(block.Text) {
					fmt.Fprintln(w, printable(strings.TrimSuffix(line, "\n")))
				}
			})
		},
	}
	flags := cmd.Flags()
	flags.String("bank", "", "the bank to ask")
	flags.IntVar(&query.MaxTokens, "max-tokens", 1000, "the most tokens in the whole block")
	flags.StringArrayVar(&query.Tags, "tag", nil, "only what comes from events with this tag; may be repeated")
	return cmd
}
