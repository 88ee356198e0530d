package memory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestATenantsBanksAreOneRangeOfNames(t *testing.T) {
	t.Parallel()
	for bank, want := range map[string]string{
		"acme.ana": "acme", "acme.": "acme", "acme..": "acme", "acme.a.b": "acme", "acme.张": "acme",
		"acme": "", "acme/": "", "acme-x.ana": "acme-x", "acme2.ana": "acme2", "Acme.ana": "Acme", ".acme": "", "acme%2Eana": "",
	} {
		if got := memory.TenantOf(bank); got != want {
			t.Errorf("TenantOf(%q) = %q, want %q", bank, got, want)
		}
		if inRange := bank >= "acme." && bank < "acme/"; inRange != (want == "acme") {
			t.Errorf("%q is in acme's range: %v", bank, inRange)
		}
		subject := memory.EncodeTenantBank(bank)
		if got, err := memory.DecodeBank(subject); err != nil || got != bank || strings.Count(subject, ".") > 1 || strings.Trim(subject, ".") != subject {
			t.Errorf("%q became %q, and then %q, %v", bank, subject, got, err)
		}
	}
}

func TestAnInvalidTenantIsRefused(t *testing.T) {
	t.Parallel()
	for _, tenant := range []string{"", "a.b", "a.", "a\x00", "\xff", strings.Repeat("a", 255)} {
		if memory.CheckTenant(tenant) == nil {
			t.Errorf("%q was accepted", tenant)
		}
	}
	if err := memory.CheckTenant("Café & Co"); err != nil {
		t.Error(err)
	}
}

func ExampleEncodeTenantBank() {
	fmt.Println("retain." + memory.EncodeTenantBank("acme.ann.lee@example.org"))
	// Output: retain.acme.ann%2Elee%40example%2Eorg
}
