package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// waitLimit is how long a test waits for anything. It is generous because the race detector is slow.
const waitLimit = 2 * time.Minute

// await returns a run once it has all of the space-separated statuses. "path:status" is the status of a step, and
// "run:status" is the status of the run.
func (m *mimir) await(id, statuses string) api.RunDetail {
	m.Helper()
	deadline := time.Now().Add(waitLimit)
	var detail api.RunDetail
	for {
		detail = call(m, api.WatchRun, api.Watch{ID: id, Seen: detail.Revision})
		got := []string{"run:" + string(detail.Status)}
		for _, step := range detail.Steps {
			got = append(got, step.Path+":"+string(step.Status))
		}

		isMissing := func(want string) bool { return !slices.Contains(got, want) }
		if !slices.ContainsFunc(strings.Fields(statuses), isMissing) {
			return detail
		}
		if detail.Status.Ended() {
			m.Fatalf("the run ended: got %v (%v), want %s", got, detail.Error, statuses)
		}
		if time.Now().After(deadline) {
			m.Fatalf("after %v: got %v (%v), want %s", waitLimit, got, detail.Error, statuses)
		}
	}
}

// awaitStatus waits for the engine's status to meet a condition.
func (m *mimir) awaitStatus(isMet func(api.Status) bool) {
	m.Helper()
	m.eventually(func() bool { return isMet(call(m, api.GetStatus, op.None{})) })
}

// eventually polls until a condition is met.
func (m *mimir) eventually(isMet func() bool) {
	m.Helper()
	deadline := time.Now().Add(waitLimit)
	tick := time.Tick(5 * time.Millisecond)
	for !isMet() {
		if time.Now().After(deadline) {
			m.Fatalf("the condition was not met within %v", waitLimit)
		}
		<-tick
	}
}

// watchUntil checks a condition after each change that the engine announces, and reports whether it was met in time.
// Unlike eventually it does not poll, so it also shows that the change was announced.
func (m *mimir) watchUntil(limit time.Duration, isMet func() bool) bool {
	m.Helper()
	deadline := time.Now().Add(limit)
	var seen int64
	for time.Now().Before(deadline) {
		if isMet() {
			return true
		}
		seen = call(m, api.WatchChanges, api.FeedPosition{Revision: seen}).Revision
	}
	return false
}

// awaitApproval returns the approval of a step, once the step waits for it.
func (m *mimir) awaitApproval(id, path string) api.Approval {
	m.Helper()
	m.await(id, path+":needs_approval")

	var pending []api.Approval
	isOfStep := func(a api.Approval) bool { return a.RunID == id && a.Step == path }
	isListed := func() bool {
		pending = m.pendingApprovals()
		return slices.ContainsFunc(pending, isOfStep)
	}
	if !m.watchUntil(waitLimit, isListed) {
		m.Fatalf("got the pending approvals %+v, want an approval for step %s of %s", pending, path, id)
	}
	return pending[slices.IndexFunc(pending, isOfStep)]
}

// awaitPending returns the pending approvals once there are exactly count of them.
func (m *mimir) awaitPending(count int) []api.Approval {
	m.Helper()
	var pending []api.Approval
	hasCount := func() bool {
		pending = m.pendingApprovals()
		return len(pending) == count
	}
	if !m.watchUntil(20*time.Second, hasCount) {
		m.Fatalf("got %d pending approvals, want %d", len(pending), count)
	}
	return pending
}

// receive returns the next value from a channel.
func receive[T any](t testing.TB, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(waitLimit):
		t.Fatalf("got nothing from the channel within %v, want a value", waitLimit)
	}
	return value
}
