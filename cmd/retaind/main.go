// Command retaind gives AI agents long-term memory.
package main

import "github.com/retaind/retaind/internal/cli"

// release is the version, set with -ldflags -X by a build that has no repository to read.
var release string

func main() { cli.Main(release) }
