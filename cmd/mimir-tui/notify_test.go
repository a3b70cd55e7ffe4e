package main

import (
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
)

// askThirty makes thirty approvals while the notify command is held up, and returns the function that lets it go on.
func askThirty(u *user) (release func()) {
	u.write("config/mimir/config.toml",
		`notify = 'until [ -e ~/go ]; do sleep 0.05; done; echo "$APPROVAL_SUMMARY" >> ~/told'`)
	a := u.agent()
	for i := range 30 {
		a.callText("ask_operator", `{"question":"Refund order %d?","timeout_ms":0}`, i)
	}
	return func() { u.write("go", "") }
}

func TestEveryApprovalOfABurstIsAnnouncedUnlessItIsDecidedFirst(t *testing.T) {
	u := newUser(t, echo)
	release := askThirty(u)
	decided := u.awaitApprovals(30)[15]
	u.mustRun("approvals", "approve", decided.ID)
	release()
	u.eventually("each approval that waits is announced", func() bool {
		told := u.read("told")
		untold := func(a api.Approval) bool { return !strings.Contains(told, a.Question) }
		return !slices.ContainsFunc(u.awaitApprovals(29), untold)
	})
	if told := u.read("told"); strings.Contains(told, decided.Question) {
		t.Errorf("got %q, want no notice of %q", told, decided.Question)
	}
}

func TestAStoppingOwnerAnnouncesTheRestInOneNotice(t *testing.T) {
	u := newUser(t, echo)
	release := askThirty(u)
	u.mustRun("restart")
	release()
	u.eventually("the rest is announced", func() bool { return strings.Contains(u.read("told"), "and 25 more") })
}
