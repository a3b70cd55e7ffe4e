package remote

import (
	"testing"
	"time"
)

func TestASealedMessageOpensOnlyWithItsKeyWorkflowAndKind(t *testing.T) {
	sealed := newSealer("key").seal("workflow", requestKind, "hello")
	for name, c := range map[string]struct{ key, workflow, kind, want string }{
		"all the same":     {"key", "workflow", requestKind, "hello"},
		"another key":      {"other", "workflow", requestKind, ""},
		"another workflow": {"key", "other", requestKind, ""},
		"another kind":     {"key", "workflow", answerKind, ""},
	} {
		var got string
		err := newSealer(c.key).open(c.workflow, c.kind, sealed, &got)
		if got != c.want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func TestAnAddressNeedsAHostAndGetsTheDefaultPort(t *testing.T) {
	for address, want := range map[string]string{
		"host":             "host:7233",
		"host:1":           "host:1",
		"[::1]":            "[::1]:7233",
		":7233":            "",
		"host:99999":       "",
		"http://host:7233": "",
	} {
		if got, err := ParseAddress(address); got != want {
			t.Errorf("%q: got %q (%v), want %q", address, got, err, want)
		}
	}
}

func TestTheCooldownDoublesUpToItsLimitAndEndsOnSuccess(t *testing.T) {
	var c cooldown
	for i, step := range []struct {
		failed bool
		want   time.Duration
	}{
		{true, minCooldown}, {true, time.Second}, {true, 2 * time.Second}, {true, 4 * time.Second},
		{true, maxCooldown}, {true, maxCooldown}, {false, 0}, {true, minCooldown},
	} {
		c.record(step.failed)
		if c.length != step.want {
			t.Errorf("after call %d: got %s, want %s", i+1, c.length, step.want)
		}
	}
}
