package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestACommandNeverAnswersForAnotherMimirThanTheOneOnItsSocket(t *testing.T) {
	u := newUser(t, echo)
	socket := u.home + "/s"
	other := u.home + "/other"
	u.mustRun("restart", "--socket", socket, "--data-dir", other)
	defer u.mustRun("stop", "--data-dir", other)
	u.agent("--socket", socket).callText("ask_operator", `{"question":"Ship it?","timeout_ms":0}`)
	for _, command := range []string{"approvals list", "approvals approve a", "status", "stop", "token", "runs list"} {
		u.wantUsageError("--data-dir "+other, append(strings.Fields(command), "--socket", socket)...)
	}
	if got := u.mustRun("approvals", "list", "--socket", socket, "--data-dir", other); !strings.Contains(got, "Ship it?") {
		t.Errorf("got %q, want the question", got)
	}
	u.wantUsageError("no Mimir listens", "approvals", "list", "--socket", u.home+"/misspelt")
	u.wantUsageError("no Mimir listens", "stop", "--socket", u.home+"/misspelt")

	u.write("config/mimir/config.toml", fmt.Sprintf("socket = %q", socket))
	u.wantUsageError("--data-dir "+other, "approvals", "list")
	u.mustRun("approvals", "list", "--data-dir", u.home+"/third")
	u.write("config/mimir/config.toml", "")
}
