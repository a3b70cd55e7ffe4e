package cli

import (
	"strings"
	"testing"

	"mimir/engine/api"
)

func TestProgressNamesEachTurnInFullAndBeforeItsTaskEnds(t *testing.T) {
	var names []string
	for name := range partsFirst([]api.Step{
		{Path: "fan"}, {Path: "a", Level: 1}, {Name: "attempt 1", Level: 2}, {Name: "turn 1", Level: 3}, {Name: "review 1", Level: 2}, {Name: "turn 1", Level: 3}, {Path: "b", Level: 1},
	}) {
		names = append(names, name)
	}
	if got := strings.Join(names, ", "); got != "fan, a › attempt 1 › turn 1, a › attempt 1, a › review 1 › turn 1, a › review 1, a, b" {
		t.Error(got)
	}
}
