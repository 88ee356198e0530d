package auth

import (
	"context"
	"fmt"
	"slices"

	"github.com/retaind/retaind/internal/view"
)

// Access is how much a caller may do within its scope. Each level includes those before it.
type Access int

// The levels of access.
const (
	Read Access = iota + 1
	Write
	Admin
)

// AccessNames returns the names of the levels, weakest first.
func AccessNames() []string { return []string{"read", "write", "admin"} }

// ParseAccess returns the level with the given name, or zero, which allows nothing.
func ParseAccess(name string) Access { return Access(slices.Index(AccessNames(), name) + 1) }

func (a Access) String() string { return append([]string{"no"}, AccessNames()...)[a] }

// A Caller is who a request comes from.
type Caller struct {
	// KeyID is empty for the fleet's token.
	KeyID  string
	Scope  view.Scope
	Access Access
}

// Fleet is the holder of the fleet's token, who may do anything.
func Fleet() Caller { return Caller{Access: Admin} }

// May reports whether the caller has the given access to all of a scope.
func (c Caller) May(access Access, scope view.Scope) bool {
	return access > 0 && c.Access >= access && c.Scope.Covers(scope)
}

// A Need is what a route asks of its caller.
type Need struct {
	Access Access
	// Narrows is for a route that acts on every bank when the request names none. A key
	// then gets its own banks. Without Narrows, such a request is the fleet's alone.
	Narrows bool
}

// Admit checks a request that names the given scope, and returns the scope to act on.
// The error is a [Denied].
func (n Need) Admit(c Caller, named view.Scope) (view.Scope, error) {
	if n.Narrows && named.IsFleet() {
		named = c.Scope
	}
	switch {
	case c.May(n.Access, named):
		return named, nil
	case n.Access == 0:
		return named, Denied("this is open to nobody, since it does not state what access it needs")
	case named.IsFleet():
		return named, Denied(fmt.Sprintf("this needs the fleet's token, and the key opens only %s", c.Scope))
	case !c.Scope.Covers(named):
		return named, Denied(fmt.Sprintf("the key opens only %s, and not %s", c.Scope, named))
	default:
		return named, Denied(fmt.Sprintf("this needs %s access, and the key has %s access", n.Access, c.Access))
	}
}

// Denied says why a caller may not do something. It reveals nothing that is not the caller's.
type Denied string

func (d Denied) Error() string { return string(d) }

type callerKey struct{}

// WithCaller returns a context for the requests of a caller.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the caller that [WithCaller] set, or else the zero one.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
