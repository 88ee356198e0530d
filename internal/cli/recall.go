package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func newRecallCommand() *cobra.Command {
	var query memory.Query
	cmd := &cobra.Command{
		Use:     "recall --bank BANK [QUERY...]",
		Short:   "Search what a bank remembers; with no query, show the newest",
		Example: "  retaind recall --bank ana where does she live\n  retaind recall --bank ana lisbon --since 2026-05-01",
		RunE: func(cmd *cobra.Command, args []string) error {
			bank, err := chosenBank(cmd, nil)
			if err != nil {
				return err
			}
			if bank == "" {
				return errors.New("say which bank to search: retaind recall --bank BANK QUERY")
			}
			query.Text = strings.Join(args, " ")
			return askAndShow(cmd, http.MethodPost, bankPath(bank)+"/recall", query, showRecalled)
		},
	}
	flags := cmd.Flags()
	flags.String("bank", "", "the bank to search")
	flags.IntVar(&query.Limit, "limit", 10, "the most results, up to 100")
	flags.IntVar(&query.MaxTokens, "max-tokens", 0, "the most tokens in all results together")
	flags.StringSliceVar(&query.Types, "types", memory.AllTypes(), "what to search, separated by commas")
	flags.StringArrayVar(&query.Tags, "tag", nil, "only results with this tag; may be repeated")
	flags.Var((*timeFlag)(&query.Since), "since", "only what happened since this time, or this long ago (48h)")
	flags.Var((*timeFlag)(&query.Until), "until", "only what happened until this time, or this long ago")
	return cmd
}

func showRecalled(w io.Writer, answer view.List[memory.Recalled]) {
	const sourcesShown = 3
	if len(answer.Items) == 0 {
		fmt.Fprintln(w, "Nothing matches. `retaind status --bank BANK` shows what a bank holds.")
	}
	for i, item := range answer.Items {
		about := []string{item.Type, item.Time.UTC().Format(time.DateOnly)}
		if item.Type == memory.TypeEvent && item.Speaker != "" {
			item.Text = item.Speaker + ": " + item.Text
		}
		if item.Outdated {
			about = append(about, "outdated")
		}
		var events []string
		for _, source := range item.Sources[:min(len(item.Sources), sourcesShown)] {
			events = append(events, source.EventID)
		}
		if more := item.SourceCount - len(events); more > 0 {
			events = append(events, fmt.Sprintf("%d more", more))
		}
		if len(events) > 0 {
			about = append(about, "from "+strings.Join(events, ", "))
		}
		fmt.Fprintf(w, "%2d. %s\n    %s\n", i+1, printable(item.Text), printable(strings.Join(about, " · ")))
	}
}
