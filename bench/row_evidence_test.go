package main

import (
	"strconv"
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestAResultGainsNothingByCitingManyEvents(t *testing.T) {
	var many memory.Recalled
	for i := range firstPlaces {
		many.Sources = append(many.Sources, memory.Source{EventID: strconv.Itoa(i)})
	}
	results := []memory.Recalled{many, {Sources: []memory.Source{{EventID: "late"}}}}
	if got := (question{Evidence: []string{"3", "late"}}).shareFound(results); got != 0.5 {
		t.Errorf("the share found is %g, want 0.5", got)
	}
}
