// Package version knows which release of retaind is running, for the logs, the
// traces and `retaind version`. It reads what the go command stamped on the binary,
// so `go install` needs no flags to get it right.
package version
