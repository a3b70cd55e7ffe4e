package workflow

import (
	"fmt"
	"slices"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/run"
)

func TestEventsOfAStage(t *testing.T) {
	tests := []struct {
		key  string
		done bool
		want []string
	}{
		{key: agent.WorkStage + "1", want: []string{"worker-start 1"}},
		{key: agent.WorkStage + "2", done: true, want: []string{"worker-start 2", "worker-complete 2"}},
		{key: agent.ReviewStage + "3", done: true, want: []string{"qc-start 3", "qc-complete 3"}},
	}
	for _, test := range tests {
		var stage run.PartReport
		stage.Kind = api.PartStage
		stage.Key = test.key
		stage.Done = test.done

		var got []string
		for _, e := range eventsOf(stage, taskEvent{}) {
			got = append(got, fmt.Sprintf("%s %d", e.name, e.data.Attempt))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.key, got, test.want)
		}
	}
}
