// Package upgrade holds the tests of the upgrade promise.
//
// Each directory in testdata is a release, frozen in the middle of its work:
// its database, its streams, and what its API showed. Every one must open with
// today's code, so none may be changed once its release is out. To freeze the
// next, with pg_dump on the PATH:
//
//	go test ./internal/upgrade -count=1 -freeze v0.3
package upgrade
