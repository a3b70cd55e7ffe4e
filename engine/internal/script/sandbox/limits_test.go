package sandbox

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	ServeIfChild()
	m.Run()
}

func newChild(t *testing.T, allowed time.Duration) *child {
	c, err := new(pool).take(allowed)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.kill)
	return c
}

var endless = message{Kind: runMessage, Text: "for (;;);", Names: []string{"todo"}}

func ignoreMessage(message) error { return nil }

func TestAChildThatGetsNoCPUIsNotBlamed(t *testing.T) {
	const allowed = time.Second
	c := newChild(t, allowed)
	_ = syscall.Kill(c.process.PID(), syscall.SIGSTOP) // as the busiest of machines would
	time.AfterFunc(allowed+3*usagePoll, func() { _ = syscall.Kill(c.process.PID(), syscall.SIGCONT) })
	if err := c.exchange(t.Context(), message{Kind: compileMessage, Text: "return 1"}, ignoreMessage); err != nil {
		t.Errorf("got %v, want no error", err)
	}
}

func TestTheParentBoundsAChildsMemory(t *testing.T) {
	c := newChild(t, time.Minute)
	c.maxBytes = 1 << 20 // far under any limit that the child sets for itself
	err := c.exchange(t.Context(), endless, ignoreMessage)
	if !errors.Is(err, errMemory) {
		t.Errorf("got %v, want %v", err, errMemory)
	}
}

func TestTheParentBoundsAChildsCPUTime(t *testing.T) {
	c := newChild(t, 300*time.Millisecond)
	err := c.exchange(t.Context(), endless, ignoreMessage)
	if err == nil || !strings.Contains(err.Error(), "computed for over 300ms") {
		t.Errorf("got %v, want the limit of time", err)
	}
}
