package cli

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func addTenantFlag(cmd *cobra.Command) {
	if cmd.Flags().Lookup("tenant") == nil {
		cmd.Flags().String("tenant", "", "act within this tenant, so that the bank ana means TENANT.ana (default: RETAIND_TENANT)")
	}
}

// chosenTenant is the tenant named by --tenant or by RETAIND_TENANT, or "" if none was.
// An empty flag is an error, for the reason that [chosenBank] gives.
func chosenTenant(cmd *cobra.Command) (string, error) {
	source, tenant := "RETAIND_TENANT", os.Getenv("RETAIND_TENANT")
	if flag := cmd.Flags().Lookup("tenant"); flag != nil && flag.Changed {
		source, tenant = "--tenant", flag.Value.String()
	} else if tenant == "" {
		return "", nil
	}
	if err := memory.CheckTenant(tenant); err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	return tenant, nil
}

// fullName is the name that workers know a tenant's bank by. The tenant may be empty.
func fullName(tenant, bank string) string {
	if tenant == "" {
		return bank
	}
	return tenant + "." + bank
}

// chosenScope is the chosen bank, or else the chosen tenant, or else the fleet.
func chosenScope(cmd *cobra.Command, args []string) (view.Scope, error) {
	if bank, err := chosenBank(cmd, args); err != nil || bank != "" {
		return view.Scope{Bank: bank}, err
	}
	tenant, err := chosenTenant(cmd)
	return view.Scope{Tenant: tenant}, err
}

// scopedPath is the path of a route that exists for one bank and for all, such as "/wake".
func scopedPath(scope view.Scope, route string) string {
	switch {
	case scope.Bank != "":
		return bankPath(scope.Bank) + route
	case scope.Tenant != "":
		return "/v1" + route + "?tenant=" + url.QueryEscape(scope.Tenant)
	default:
		return "/v1" + route
	}
}

func tenantPath(tenant string) string { return "/v1/tenants/" + pathSegment(tenant) }

func newTenantsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tenants",
		Short: "List the tenants, with what they hold and have spent today",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tenant, err := chosenTenant(cmd)
			if err != nil {
				return err
			}
			return listAndShow(cmd, scopedPath(view.Scope{Tenant: tenant}, "/tenants"), showTenants)
		},
	}
}

func showTenants(w io.Writer, tenants []view.Tenant) {
	if len(tenants) == 0 {
		fmt.Fprintln(w, "No tenants. A bank such as acme.ana belongs to the tenant acme.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TENANT\tBANKS\tPENDING\tINGESTED\tTOKENS TODAY\tCOST TODAY")
	for _, t := range tenants {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", printable(t.Tenant), view.Count(t.Banks),
			view.Count(t.Events.Pending), view.Count(t.Events.Ingested), view.Count(t.TokensToday), view.Money(t.CostToday))
	}
	_ = table.Flush() // w is in memory
}
