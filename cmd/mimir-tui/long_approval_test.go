package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheConsoleShowsAnApprovalThatItsListAbridges(t *testing.T) {
	skipIfShort(t)
	u := newUser(t, echo)
	spec := u.write("long.json", `{"name":"long","entry":"a","edges":[{"from":"a","to":"END"}],"nodes":[
		{"id":"a","type":"map",
		"config":{"input_key":"list","node":{"type":"human_approval","config":{"value_key":"text"}}}}]}`)
	text := "Opening words\n\n" + strings.Repeat(strings.Repeat("word ", 200)+"\n\n", 300)
	input := u.write("input.json", fmt.Sprintf(`{"text":%q,"list":[%s0]}`, text, strings.Repeat("0,", 15)))
	u.mustRun("run", spec, "--input-file", input, "--detach")
	last := u.awaitApprovals(16)[15]
	if !last.Abridged {
		t.Fatal("the last approval is whole, want it abridged")
	}
	c := u.console(80, 24)
	c.press("2", "Approvals (16)]")
	c.press("/"+last.Step+"\r", "long › "+last.Step, "Value of text", "Opening words")
	c.pressUntil("a", "Approvals (15)]")
}
