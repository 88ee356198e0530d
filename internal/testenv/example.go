package testenv

import (
	"log"
	"os"
	"slices"
	"testing"
)

// ExampleServers returns a new NATS server and an empty database to an Example
// function, which has no [testing.T]. It panics if it can't. Defer stop.
func ExampleServers() (natsURL, databaseURL string, stop func()) {
	t := &exampleT{}
	return NATS(t), Database(t), t.cleanUp
}

// exampleT has the methods of [testing.TB] that NATS and Database call.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Error(args ...any)                 { log.Panic(args...) }
func (*exampleT) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (*exampleT) Fatal(args ...any)                 { log.Panic(args...) }
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) TempDir() string {
	dir, err := os.MkdirTemp("", "retaind-example-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *exampleT) cleanUp() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}
