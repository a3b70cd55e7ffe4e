package runs

import (
	"testing"

	"mimir/engine/api"
)

func TestNearestPointSkipsUnfinishedSteps(t *testing.T) {
	steps := []api.Step{{Point: 4}, {}, {Point: 1}, {Point: 2}}
	for _, test := range []struct{ from, direction, want int }{
		{from: 5, direction: -1, want: 4},
		{from: 4, direction: -1, want: 2},
		{from: 1, direction: -1, want: 0},
		{from: 1, direction: 1, want: 2},
		{from: 4, direction: 1, want: 0},
	} {
		if got := nearestPoint(steps, test.from, test.direction); got != test.want {
			t.Errorf("from %d in direction %d: got %d, want %d", test.from, test.direction, got, test.want)
		}
	}
}

func TestTheCursorFollowsTheMoreInterestingStep(t *testing.T) {
	for _, test := range []struct {
		name       string
		run        api.RunStatus
		best, step api.StepStatus
		want       bool
	}{
		{name: "streaming beats running", best: api.StepRunning, step: api.StepStreaming, want: true},
		{name: "a second running step does not", best: api.StepRunning, step: api.StepRunning},
		{name: "a later completed step does", best: api.StepCompleted, step: api.StepCompleted, want: true},
		{name: "a tolerated failure does not", best: api.StepRunning, step: api.StepFailed},
		{
			name: "a failure that ended the run does",
			run:  api.RunFailed, best: api.StepCompleted, step: api.StepFailed, want: true,
		},
	} {
		w := &watch{}
		w.detail.Status = test.run
		if got := w.outranks(api.Step{Status: test.step}, api.Step{Status: test.best}); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestABarPlacesASpanOnTheTimeline(t *testing.T) {
	for _, test := range []struct {
		span api.Span
		want string
	}{
		{api.Span{FromMS: 200, ToMS: 450}, "  ━━━     "},
		{api.Span{ToMS: 450, WaitedMS: 200}, "┄┄━━━     "},
		{api.Span{FromMS: 1000, ToMS: 1000}, "         ╵"},
	} {
		if got := bar([]api.Span{test.span}, 1000, 10); got != test.want {
			t.Errorf("%+v: got %q, want %q", test.span, got, test.want)
		}
	}
}
