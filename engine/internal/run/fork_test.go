package run

import (
	"context"
	"errors"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

func TestAForkAndARetryKeepTheStoredSession(t *testing.T) {
	const session = "session-1"
	dir := t.TempDir()
	fail := func(context.Context, *Step) error { return errors.New("no") }
	m, stop := openManager(t, dir, 0, fail)
	parent, err := m.Start(t.Context(), StartRequest{Plan: chains(t, 8, "a"), Request: Request{Session: session}})
	if err != nil {
		t.Fatal(err)
	}
	waitForStatus(t, m, parent.ID, api.RunFailed)
	stop()

	m, _ = openManager(t, dir, 0, fail)
	retry, err := m.Retry(t.Context(), parent.ID, op.Origin{}, store.Call{})
	if err != nil {
		t.Fatal(err)
	}
	fork, err := m.Fork(t.Context(), api.Fork{RunID: parent.ID, Step: "a"}, op.Origin{}, store.Call{})
	if err != nil {
		t.Fatal(err)
	}

	for name, id := range map[string]string{"parent": parent.ID, "retry": retry.ID, "fork": fork.ID} {
		if got := waitForStatus(t, m, id, api.RunFailed).Request.Session; got != session {
			t.Errorf("the session of the %s is %q, want %q", name, got, session)
		}
	}
}
