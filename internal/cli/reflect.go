package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func newReflectCommand() *cobra.Command {
	var question memory.Question
	cmd := &cobra.Command{
		Use:     "reflect --bank BANK QUESTION...",
		Short:   "Answer a question from what a bank remembers, in one model call",
		Example: "  retaind reflect --bank ana what would she like for her birthday",
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := chosenBank(cmd, nil)
			if err != nil {
				return err
			}
			if question.Text = strings.Join(args, " "); bank == "" || question.Text == "" {
				return errors.New("say which bank to ask, and what: retaind reflect --bank BANK QUESTION")
			}
			return askAndShow(cmd, http.MethodPost, bankPath(bank)+"/reflect", question, showReflection)
		},
	}
	cmd.Flags().String("bank", "", "the bank to ask")
	cmd.Flags().StringArrayVar(&question.Tags, "tag", nil, "only what comes from events with this tag; may be repeated")
	return cmd
}

func showReflection(w io.Writer, answer memory.Reflection) {
	if answer.Text == "" {
		fmt.Fprintln(w, "The bank remembers nothing to answer from.")
	}
	for line := range strings.Lines(answer.Text) {
		fmt.Fprintln(w, printable(strings.TrimSuffix(line, "\n")))
	}
	if len(answer.Items) > 0 {
		fmt.Fprintln(w, "\nSources:")
		showRecalled(w, view.List[memory.Recalled]{Items: answer.Items})
	}
}
