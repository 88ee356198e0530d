package persistence_test

import (
	"context"
	"fmt"
	"log"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/persistence"
)

// Migrating is safe to repeat, and a new fleet starts with a daily budget.
func ExampleOpen() {
	_, databaseURL, stop := testenv.ExampleServers()
	defer stop()

	ctx := context.Background()
	store, err := persistence.Open(ctx, databaseURL)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	for range 2 {
		applied, err := store.Migrate(ctx)
		fmt.Println(applied > 0, err)
	}
	fleet, err := store.Fleet(ctx)
	fmt.Println(fleet.State(), fleet.Limits.DailyTokens, err)
	// Output:
	// true <nil>
	// false <nil>
	// ok 20000000 <nil>
}
