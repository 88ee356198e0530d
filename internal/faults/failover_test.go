//go:build integration && unix

package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// loseInAFailover has a replica miss an event, a forget and a revocation, and promotes it.
func loseInAFailover(t *testing.T, keepsNothing bool) *history {
	r := calm(2 * time.Second)
	r.keepsNothing = keepsNothing
	c := newCluster(t, r, 1)
	c.startReady(0)
	c.publish(c.compose("forgotten", "", sound))
	k := c.keyFor("app")
	c.watch(c.atRest)
	c.failOver(true, func() {
		c.publish(c.compose("late", "", sound))
		c.order(order{verb: forget, bank: "forgotten"})
		// The first try at the revocation committed, and its worker died before it made a copy.
		c.connected(c.primary, databaseName, func(conn *pgx.Conn) error {
			_, err := conn.Exec(c.ctx, `DELETE FROM keys WHERE id = $1`, k.id)
			return err
		})
		c.revoke(k)
		c.watch(c.atRest)
	})
	return c.finish()
}

func TestAFailoverToALaggingReplicaLosesNothing(t *testing.T) {
	t.Parallel()
	loseInAFailover(t, false).check(t)
}

func TestWithKeepStoredOffTheChecksFindWhatAFailoverLoses(t *testing.T) {
	t.Parallel()
	found := slices.Concat(loseInAFailover(t, true).violations()...)
	for _, want := range []string{"is lost", "was forgotten, and is there", "gets 200 for its own bank"} {
		if !slices.ContainsFunc(found, func(v string) bool { return strings.Contains(v, want) }) {
			t.Errorf("no check says %q; they found %q", want, found)
		}
	}
}
