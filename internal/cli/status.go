package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [--bank BANK]",
		Short: "Show the model's state, what is waiting or given up, and today's cost",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scope, err := chosenScope(cmd, args)
			if err != nil {
				return err
			}
			path := "/v1/status"
			if scope.Bank != "" {
				path = bankPath(scope.Bank)
			} else if scope.Tenant != "" {
				path = tenantPath(scope.Tenant)
			}
			return askAndShow(cmd, http.MethodGet, path, nil, showStatus)
		},
	}
	cmd.Flags().String("bank", "", "show this bank, and not the fleet")
	return cmd
}

func showStatus(w io.Writer, s view.Status) {
	line := func(label string, parts ...string) {
		fmt.Fprintf(w, "%-14s%s\n", label, printable(strings.Join(parts, " · ")))
	}
	count := func(n int64, what string) string { return view.Count(n) + " " + what }

	if s.Tenant != "" {
		line("Tenant", s.Tenant)
	}
	if s.Bank != "" {
		line("Bank", s.Bank)
	}
	if s.Stalled != "" {
		line("Stalled", s.Stalled.Title(), s.Stalled.Advice())
	}
	line("Model", s.Model.State, view.Plural(s.Model.CallsInFlight, "call")+" in flight")
	if advice := s.Advice(); advice != "" {
		line("", advice)
	}
	if !s.Model.FailingSince.IsZero() {
		line("Failing since", s.Relative(s.Model.FailingSince))
	}
	if s.Model.LastError != "" {
		line("Last error", s.Relative(s.Model.LastErrorAt), s.Model.LastError)
	}
	for _, p := range s.Model.OthersInTrouble() {
		line("Provider", p.Name, p.State+" since "+s.Relative(cmp.Or(p.FailingSince, p.LastErrorAt)), p.LastError)
	}
	if n := s.Model.BanksOverAllowance; n > 0 && s.Bank == "" {
		line("Allowance", view.Plural(n, "bank")+" over the allowance for failed calls", "`retaind wake` grants it again")
	}
	for _, r := range s.Recoveries {
		line("Recovery", s.Relative(r.Time), r.String())
	}
	fmt.Fprintln(w)

	line("Backlog", view.Plural(int64(s.Backlog), "message")+" not yet stored")
	pending := count(s.Events.Pending, "pending")
	if s.OnlyBatching() {
		pending += " (waiting to batch)"
	} else if s.Events.Pending > 0 {
		pending += " (oldest " + s.OldestPending() + ")"
	}
	line("Events", pending, count(s.Events.Ingested, "ingested")+" ("+count(s.Events.GaveUp, "gave up")+")",
		count(s.Events.Duplicate, "duplicate"), count(s.Events.Rejected, "rejected"))
	line("Facts", count(s.Facts.Total, "in all"), count(s.Facts.Unconsolidated, "unconsolidated"), count(s.Facts.SetAside, "set aside"))
	line("Observations", view.Count(s.Observations))
	line("Operations", count(s.Operations.Queued, "queued"), count(s.Operations.Running, "running"),
		count(s.Operations.Waiting, "waiting"), count(s.Operations.Failed, "failed"))
	if s.Operations.Batching > 0 {
		line("Batching", view.Plural(s.Operations.Batching, "operation")+" held for more work to share a call", "`retaind flush` ends a bank's wait")
	}
	if s.Outbox.Delayed() {
		line("Outbox", view.Plural(s.Outbox.Outcomes, "outcome")+" not yet published (oldest "+s.Outbox.Oldest()+")",
			"if their stream is full, raise RETAIND_OUTCOMES_MAX_BYTES")
	}
	if s.Failed != (view.FailedCounts{}) {
		line("Failed", count(s.Failed.Webhooks, "webhook"), count(s.Failed.Refreshes, "refresh"), count(s.Failed.Embeddings, "embed"),
			view.Plural(s.Failed.Observations, "observation")+" withheld")
	}
	fmt.Fprintln(w)

	tokens := view.Plural(s.Model.TokensToday, "token")
	if s.Budget() > 0 {
		tokens += fmt.Sprintf(" of %s (%d%%)", view.Count(s.Budget()), 100*s.Model.TokensToday/s.Budget())
	}
	today := []string{view.Plural(s.Model.CallsToday, "call"), tokens}
	if s.Model.CostToday > 0 {
		today = append(today, view.Money(s.Model.CostToday))
	}
	line("Today (UTC)", today...)
	showLedger(w, s)

	if s.Operations.Failed > 0 {
		fmt.Fprintln(w, "\nAn operation has failed. The dashboard says why, and `retaind wake` runs it again.")
	}
	if s.Events.GaveUp+s.Facts.SetAside > 0 || s.Failed != (view.FailedCounts{}) {
		fmt.Fprintln(w, "\nSome work was given up. The dashboard says why, and `retaind replay` reopens it.")
	}
}

func showLedger(w io.Writer, s view.Status) {
	if len(s.Usage) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(kind, result, calls, input, output, cost string) {
		fmt.Fprintf(table, "%12s%-12s %-13s\t%s\t%s\t%s\t", "", printable(kind), printable(result), calls, input, output)
		if s.Model.CostToday > 0 {
			fmt.Fprintf(table, "%s\t", cost)
		}
		fmt.Fprintln(table)
	}
	row("kind", "result", "calls", "input", "output", "cost")
	for _, u := range s.Usage {
		row(u.Kind, u.Result, view.Count(u.Calls), view.Count(u.InputTokens), view.Count(u.OutputTokens), view.Money(u.Cost))
	}
	_ = table.Flush() // w is in memory
}
