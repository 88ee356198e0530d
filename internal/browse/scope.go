package browse

import (
	"context"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
)

// within adds the condition that a column of bank names lies in the filter's Tenant and
// is its Bank. Every query that spans banks goes through it.
func within(f view.Filter, column string) string {
	return andIf(f.Bank != "", column+" = @bank") + andIf(f.Tenant != "", "of_tenant("+column+", @tenant)")
}

// operatorText selects a column with the words of the provider or of the webhook's
// endpoint. They may name the operator's account, hosts or quotas, so a key gets null.
func operatorText(column string) string { return "CASE WHEN @operator THEN " + column + " END" }

// forKey reports whether a read is on behalf of a key, and not of the operator.
func forKey(ctx context.Context) bool { return auth.CallerOf(ctx).KeyID != "" }
