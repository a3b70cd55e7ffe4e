package codex

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"mimir/engine/internal/proc"
)

func TestASessionsTerminalIsNamedOnlyIfItCanBeTold(t *testing.T) {
	madeAt := time.UnixMilli(1_800_000_000_000)
	digits := fmt.Sprintf("%012x", madeAt.UnixMilli())
	session := digits[:8] + "-" + digits[8:] + "-7e0b-9d55-3b1c2a4f6e80"
	const another = "0195f3a2-7c11-7e0b-9d55-3b1c2a4f6e80"
	started := func(pid int, secondsBefore time.Duration, arguments ...string) terminal {
		status := proc.Status{PID: pid, StartedAt: madeAt.Add(-secondsBefore * time.Second)}
		return terminal{Status: status, arguments: arguments}
	}
	typedInto := func(t terminal) terminal {
		t.typedAt = madeAt
		return t
	}

	for name, c := range map[string]struct {
		terminals []terminal
		want      int
	}{
		"none":                         {nil, 0},
		"the only one":                 {[]terminal{started(1, 900)}, 1},
		"one that resumed it":          {[]terminal{started(1, 2), started(2, -60, "resume", session)}, 2},
		"the last to start before it":  {[]terminal{started(1, 30), started(2, 2), started(3, -5)}, 2},
		"two that started together":    {[]terminal{started(1, 3), started(2, 2)}, 0},
		"two that are both old":        {[]terminal{started(1, 900), started(2, 600)}, 0},
		"the one that was typed into":  {[]terminal{typedInto(started(1, 900)), started(2, 30)}, 1},
		"two that were typed into":     {[]terminal{typedInto(started(1, 900)), typedInto(started(2, 600))}, 0},
		"one that resumed another one": {[]terminal{started(1, 9), started(2, 2, "resume", another)}, 1},
	} {
		got := cmp.Or(certainOwnerOf(session, c.terminals).PID, likelyOwnerOf(session, c.terminals, madeAt).PID)
		if got != c.want {
			t.Errorf("%s: got the terminal %d, want %d", name, got, c.want)
		}
	}
}

func TestASessionIsBeingResumedOnlyByANewTerminalThatNamesIt(t *testing.T) {
	const session = "0195f3a2-7c11-7e0b-9d55-3b1c2a4f6e80"
	now := time.Now()
	for name, c := range map[string]struct {
		age       time.Duration
		arguments []string
		want      bool
	}{
		"a new terminal that names it":  {2 * time.Second, []string{"resume", session}, true},
		"an old terminal that names it": {time.Hour, []string{"resume", session}, false},
		"a new terminal that does not":  {2 * time.Second, nil, false},
	} {
		terminals := []terminal{{Status: proc.Status{StartedAt: now.Add(-c.age)}, arguments: c.arguments}}
		if got := isBeingResumed(session, terminals, now); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
