package version

import (
	"runtime/debug"
)

const module = "github.com/retaind/retaind"

// Release overrides what the go command stamped on the binary. Set it, if at
// all, before anything else runs.
var Release string

// String returns the version of retaind, also inside a program that embeds it,
// or "devel" if that is unknown.
func String() string {
	if Release != "" {
		return Release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
