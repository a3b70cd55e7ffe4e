package sandbox

import (
	"errors"
	"os"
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
	_ = c.command.Process.Signal(syscall.SIGSTOP) // as the busiest of machines would
	time.AfterFunc(allowed+3*usagePoll, func() { _ = c.command.Process.Signal(syscall.SIGCONT) })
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

func TestUsageIsReadFromPS(t *testing.T) {
	for listed, want := range map[string]usage{
		"  2048   1:02.50\n": {62500 * time.Millisecond, 2 << 20},
		"1024 00:01:02\n":    {62 * time.Second, 1 << 20},
	} {
		if got, err := parsePS(listed); got != want {
			t.Errorf("%q: got %v (%v), want %v", listed, got, err, want)
		}
	}
	if _, err := os.Stat("/bin/ps"); err != nil {
		t.Skip("there is no ps")
	}
	if got, err := usageByPS(t.Context(), os.Getpid()); got.residentBytes < 1<<20 {
		t.Errorf("this process: got %v (%v), want over 1 MiB", got, err)
	}
}
