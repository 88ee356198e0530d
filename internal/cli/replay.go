package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
)

func newReplayCommand() *cobra.Command {
	var (
		replay view.Replay
		all    bool
	)
	cmd := &cobra.Command{
		Use:     "replay (--bank BANK | --all)",
		Short:   "Reopen work that was given up, which may cost money",
		Example: "  retaind replay --all --cause unavailable --since 6h --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scope, err := chosenScope(cmd, args)
			if err != nil {
				return err
			}
			if all == (scope.Bank != "") {
				return errors.New("say what to replay: either --bank BANK or --all (add --dry-run to count first)")
			}
			return askAndShow(cmd, http.MethodPost, scopedPath(scope, "/replay"), replay, showReplayed)
		},
	}
	flags := cmd.Flags()
	flags.String("bank", "", "replay this bank")
	flags.BoolVar(&all, "all", false, "replay every bank")
	flags.StringVar(&replay.Kind, "kind", "", "only this kind: "+strings.Join(view.FailureKinds(), ", "))
	flags.StringVar(&replay.Cause, "cause", "", "only this cause, such as unavailable or bad_output")
	flags.StringVar(&replay.EventID, "event", "", "only the event with this id, in --bank")
	flags.Var((*timeFlag)(&replay.Since), "since", "only what was given up since this time, or this long ago (6h)")
	flags.Var((*timeFlag)(&replay.Until), "until", "only what was given up until this time, or this long ago")
	flags.BoolVar(&replay.DryRun, "dry-run", false, "count, and change nothing")
	return cmd
}

func showReplayed(w io.Writer, answer view.Replayed) {
	switch tasks := view.Plural(int64(answer.Total), "task"); {
	case answer.Total == 0:
		fmt.Fprintln(w, "Nothing that was given up matches.")
	case answer.DryRun:
		fmt.Fprintf(w, "Without --dry-run, this would reopen %s:\n", tasks)
	default:
		fmt.Fprintf(w, "Reopened %s:\n", tasks)
	}
	for _, kind := range slices.Sorted(maps.Keys(answer.ByKind)) {
		if n := answer.ByKind[kind]; n > 0 {
			fmt.Fprintf(w, "  %-12s %s\n", printable(kind), view.Count(int64(n)))
		}
	}
}
