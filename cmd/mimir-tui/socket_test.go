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
	u.do("restart", "--socket", socket, "--data-dir", other)
	defer u.do("stop", "--data-dir", other)
	u.agent("--socket", socket).say("ask_operator", `{"question":"Ship it?","timeout_ms":0}`)
	for _, command := range []string{"approvals list", "approvals approve a", "status", "stop", "token", "runs list"} {
		u.refuses("--data-dir "+other, append(strings.Fields(command), "--socket", socket)...)
	}
	if got := u.do("approvals", "list", "--socket", socket, "--data-dir", other); !strings.Contains(got, "Ship it?") {
		t.Errorf("got %q, want the question", got)
	}
	u.refuses("no Mimir listens", "approvals", "list", "--socket", u.home+"/misspelt")
	u.refuses("no Mimir listens", "stop", "--socket", u.home+"/misspelt")

	u.write("config/mimir/config.toml", fmt.Sprintf("socket = %q", socket))
	u.refuses("--data-dir "+other, "approvals", "list")
	u.do("approvals", "list", "--data-dir", u.home+"/third")
	u.write("config/mimir/config.toml", "")
}
