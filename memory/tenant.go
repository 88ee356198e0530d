package memory

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxTenantBytes leaves room in a bank's name for the dot and one more byte.
const maxTenantBytes = maxBankBytes - 2

// TenantOf returns the tenant that a bank belongs to, which is its name up to the
// first dot: "acme.ana" belongs to "acme". It is empty if the name has no dot.
//
// In byte order, a tenant's banks are those from tenant+"." up to, and not
// including, tenant+"/".
func TenantOf(bank string) string {
	tenant, _, dotted := strings.Cut(bank, ".")
	if !dotted {
		return ""
	}
	return tenant
}

// CheckTenant reports whether tenant can name a tenant: 1 to 254 bytes of UTF-8,
// without a dot or NUL.
func CheckTenant(tenant string) error {
	switch {
	case tenant == "":
		return errors.New("the tenant's name is empty")
	case len(tenant) > maxTenantBytes:
		return fmt.Errorf("the tenant's name has %d bytes, and the limit is %d", len(tenant), maxTenantBytes)
	case !utf8.ValidString(tenant) || strings.ContainsRune(tenant, 0):
		return errors.New("the tenant's name must be UTF-8 without NUL")
	case strings.Contains(tenant, "."):
		return errors.New("the tenant's name has a dot, which is what separates it from the rest of a bank's name")
	}
	return nil
}

// EncodeTenantBank returns the end of a subject for a bank of a tenant. It is
// [EncodeBank], except that the dot after the tenant stays bare, so that a NATS
// permission such as retain.acme.> covers it. [DecodeBank] reads both spellings.
func EncodeTenantBank(bank string) string {
	tenant, name, _ := strings.Cut(bank, ".")
	if tenant == "" || name == "" {
		return EncodeBank(bank) // A subject can't have an empty token.
	}
	return EncodeBank(tenant) + "." + EncodeBank(name)
}
