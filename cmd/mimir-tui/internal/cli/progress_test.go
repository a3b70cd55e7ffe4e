package cli

import (
	"strings"
	"testing"

	"mimir/engine/api"
)

func TestProgressNamesEachTurnInFullAndBeforeItsTaskEnds(t *testing.T) {
	steps := []api.Step{
		{Path: "fan"},
		{Path: "a", Level: 1},
		{Name: "attempt 1", Level: 2},
		{Name: "turn 1", Level: 3},
		{Name: "review 1", Level: 2},
		{Name: "turn 1", Level: 3},
		{Path: "b", Level: 1},
	}
	var names []string
	for name := range partsFirst(steps) {
		names = append(names, name)
	}
	const want = "fan, a › attempt 1 › turn 1, a › attempt 1, a › review 1 › turn 1, a › review 1, a, b"
	if got := strings.Join(names, ", "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
