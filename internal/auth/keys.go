package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// A key is its prefix, its id, an underscore and 130 random bits. The prefix lets people
// and secret scanners recognize one. The id is public, and names the key in lists.
const (
	keyPrefix    = "rtd_"
	idLength     = 16
	maxNameBytes = 128
)

var keyShape = regexp.MustCompile(`^` + keyPrefix + `([a-z2-7]{16})_[A-Z2-7]{26,}$`)

// IDOf returns the id within a key. Anything else comes back as it is.
func IDOf(key string) string {
	if parts := keyShape.FindStringSubmatch(key); parts != nil {
		return parts[1]
	}
	return key
}

// ErrUnknown reports a secret that is neither the token nor a live key.
var ErrUnknown = errors.New("no such token or key")

// Identify returns who presents a secret to a worker that has the given token. The error
// is [ErrUnknown], or says why Postgres could not be asked.
//
// A worker with no token takes anyone for the fleet, except one who presents a key. A
// program under development then meets the same limits as it will in production.
func (k *Keyring) Identify(ctx context.Context, token, secret string) (Caller, error) {
	if token == "" && !strings.Contains(secret, keyPrefix) || token != "" && matches(secret, digest(token)) {
		return Fleet(), nil
	}
	parts := keyShape.FindStringSubmatch(secret)
	if parts == nil {
		return Caller{}, ErrUnknown
	}
	key, err := k.find(ctx, parts[1])
	switch {
	case err != nil:
		return Caller{}, err
	case !matches(secret, key.Digest):
		return Caller{}, ErrUnknown
	}
	return callerOf(key), nil
}

// Resume returns the holder of a key, who has proved that earlier, as by signing in.
// Its errors are those of [Keyring.Identify].
func (k *Keyring) Resume(ctx context.Context, id string) (Caller, error) {
	key, err := k.find(ctx, id)
	if err != nil {
		return Caller{}, err
	}
	return callerOf(key), nil
}

func callerOf(key persistence.Key) Caller {
	return Caller{KeyID: key.ID, Scope: view.Scope{Tenant: key.Tenant, Bank: key.Bank}, Access: ParseAccess(key.Access)}
}

func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func matches(secret string, want []byte) bool {
	return subtle.ConstantTimeCompare(digest(secret), want) == 1
}

// CheckRequest reports what is wrong with a request for a key, whoever makes it.
func CheckRequest(r view.KeyRequest) error {
	switch {
	case (r.Tenant == "") == (r.Bank == ""):
		return errors.New("a key is for one tenant or for one bank: name exactly one of them")
	case ParseAccess(r.Access) == 0:
		return fmt.Errorf("access must be one of %s", strings.Join(AccessNames(), ", "))
	case len(r.Name) > maxNameBytes || memory.Clean(r.Name) != r.Name:
		return fmt.Errorf("a key's name is at most %d bytes of UTF-8, without NUL", maxNameBytes)
	case r.Tenant != "":
		return memory.CheckTenant(r.Tenant)
	default:
		return memory.CheckBank(r.Bank)
	}
}

// Create makes a key for a request that has passed [CheckRequest]. It takes admin access
// to the key's whole scope, so no key can make a wider one. The error may be a [Denied],
// or [ErrUnknown] if the caller's own key has just been revoked.
func (k *Keyring) Create(ctx context.Context, by Caller, r view.KeyRequest) (view.NewKey, error) {
	if _, err := (Need{Access: Admin}).Admit(by, r.Scope); err != nil {
		return view.NewKey{}, err
	}
	id := strings.ToLower(rand.Text()[:idLength])
	secret := keyPrefix + id + "_" + rand.Text()
	key, err := k.worker.AddKey(ctx, persistence.Key{
		ID: id, Digest: digest(secret), Tenant: r.Tenant, Bank: r.Bank, Access: r.Access, Name: r.Name, CreatedBy: by.KeyID,
	})
	if errors.Is(err, persistence.ErrNotFound) {
		err = ErrUnknown
	}
	if err != nil {
		return view.NewKey{}, err
	}
	return view.NewKey{Key: view.Key{ID: id, KeyRequest: r, CreatedBy: by.KeyID, CreatedAt: key.CreatedAt.UTC()}, Secret: secret}, nil
}

// Revoke deletes a key. It returns [persistence.ErrNotFound] alike for one that does not
// exist and for one that the caller has no admin access to.
func (k *Keyring) Revoke(ctx context.Context, by Caller, id string) error {
	keys, err := k.store.FindKeys(ctx, []string{id})
	if err != nil {
		return err
	}
	if len(keys) == 0 && by.KeyID == "" && id != "" {
		// An earlier try may have deleted it and left no copy in NATS, so a failover could bring it back.
		return cmp.Or(k.worker.RevokeKey(ctx, id), persistence.ErrNotFound)
	}
	if len(keys) == 0 || !by.May(Admin, callerOf(keys[0]).Scope) {
		return persistence.ErrNotFound
	}
	defer k.drop(id)
	return k.worker.RevokeKey(ctx, id)
}
