package testenv

import (
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// waitLimit is generous, because only a failing test waits that long.
const waitLimit = time.Minute

// Main is the body of TestMain. It runs the tests, stops the shared Postgres,
// fails the run if a goroutine is left, and exits.
func Main(m *testing.M) {
	shared.managed = true
	code := m.Run()
	err := shared.stop()
	if err == nil && code == 0 {
		err = goleak.Find()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		code = 1
	}
	os.Exit(code)
}

// Eventually waits until cond holds, and fails the test if it has not within a minute.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		began := time.Now()
		if cond() {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s in vain for: %s", waitLimit, what)
		}
		// A costly condition is asked less often, or it would take the processors from what it waits for.
		time.Sleep(max(pause, min(4*time.Since(began), 100*time.Millisecond)))
	}
}
