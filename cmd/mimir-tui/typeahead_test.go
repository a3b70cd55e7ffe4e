package main

import (
	"strings"
	"testing"
)

// Each press here is one write, so that the console has every key before the engine has answered the first.

func TestAKeyTypedAheadActsOnWhatWasAskedFor(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("memory", "save", "Older", "About herons.", "--project", "p")
	u.mustRun("memory", "save", "Newer", "About otters.", "--project", "p")
	c := u.console(100, 30)
	c.press("3", "About otters.", "x redact")
	c.press("jY", "clipboard")
	if got := c.clipboard(); got != "About herons." {
		t.Errorf("copied %q, want the note that j moved to", got)
	}
	c.press("/otters\rx", "Erase it from", "note #2")
}

func TestAChoiceTypedAheadWaitsForTheChoices(t *testing.T) {
	c := newUser(t, echo).console(100, 30)
	c.press("ncritique\r", "Run plan_critique_refine")
	c.press("a plan\r3", "[3 Memory]")
}

func TestAKeyTypedAheadWaitsForAViewToLoad(t *testing.T) {
	c := newUser(t, echo).console(100, 30)
	c.press("6Y", "clipboard")
	if got := c.clipboard(); !strings.Contains(got, `"nodes"`) {
		t.Errorf("copied %q, want a spec", got)
	}
}

func TestAKeyRightAfterEscapeIsNotLost(t *testing.T) {
	c := newUser(t, echo).console(80, 24)
	c.press("?", "Lists and text")
	c.press(escape+"3", "[3 Memory]")
}
