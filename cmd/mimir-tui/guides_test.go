package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// guideBlock is a block of a guide: a file that the reader is told to save, or else some commands.
var guideBlock = regexp.MustCompile("(?s)ave this as `([^`]+)`:\n\n```\\w+\n(.*?)```|```console\n(.*?)```")

// followGuide saves each file of a guide, and types each of its commands.
func (u *user) followGuide(page string) {
	u.Helper()
	guide, err := os.ReadFile("../../docs/" + page)
	mustSucceed(u, err)
	reader := u.tutorialReader()
	for _, block := range guideBlock.FindAllStringSubmatch(string(guide), -1) {
		if name := block[1]; name != "" {
			u.write("shop/"+name, block[2])
		}
		reader.followAll(block[3])
	}
	wantAtLeast(u, "the commands of "+page, reader.commands, 4)
}

func TestTheGuideToReviewingADiffWorksAsShown(t *testing.T) {
	name := regexp.MustCompile(`## [\w.]+`)
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Say(name.FindString(call.Prompt) + "\n\nI found no bug here.")
	})
	u.write("shop/cart.go", "package shop\n")
	u.write("shop/till.go", "package shop\n")
	u.tutorialReader().shell(`git init -q && git add . && git -c user.name=u -c user.email=u@localhost commit -qm first &&
		echo '// A cart.' >> cart.go && echo '// A till.' >> till.go`)
	u.followGuide("guide-review.md")
	wantInOrder(t, u.read("shop/REVIEW.md"), "# Review", "## cart.go", "## till.go")
}

// triageModel is unsure of the tickets that are put politely.
func triageModel(_ context.Context, call modeltest.Call) modeltest.Reply {
	switch {
	case strings.Contains(call.Prompt, "would be nice"):
		return modeltest.Say(`{"category":"feature","confidence":0.4}`)
	case strings.Contains(call.Prompt, "charged"):
		return modeltest.Say(`{"category":"billing","confidence":0.95}`)
	}
	return modeltest.Say(`{"category":"bug","confidence":0.9}`)
}

func TestTheGuideToTriageWorksAsShown(t *testing.T) {
	newUser(t, triageModel).followGuide("guide-triage.md")
}

func TestTheGuideToMorningResearchWorksAsShown(t *testing.T) {
	u := newUser(t, modeltest.Play(modeltest.Use("web__fetch", `{"url":"https://go.dev/blog"}`), modeltest.Say("News.")))
	u.write("config/mimir/config.toml", codeBlock(t, "guide-research.md", "toml"))
	self, _ := os.Executable()
	u.write("bin/uvx", fmt.Sprintf("#!/bin/sh\n%s=\"$HOME/calls\" exec '%s'\n", asServer, self))
	u.followGuide("guide-research.md")
	wantFile(u, "calls", "started\nfetch {\"url\":\"https://go.dev/blog\"}\n")
}

func TestTwoHundredTicketsAreTriagedWithOneCommandAndTheConsole(t *testing.T) {
	u := newUser(t, triageModel)
	u.folder = u.home
	const tickets, doubtful = 200, 24
	lines := []string{"id;text"}
	for i := 1; i <= tickets; i++ {
		text := "It crashes."
		if i%8 == 0 && i <= 8*doubtful {
			text = "It would be nice."
		}
		lines = append(lines, fmt.Sprintf("%03d;%s", i, text))
	}
	u.write("tickets.csv", strings.Join(lines, "\r\n"))
	id := u.startSpec(codeBlock(t, "guide-triage.md", "yaml"), "--each", "tickets.csv", "--output", "out.csv")
	u.awaitApprovals(doubtful)

	c := u.console(80, 24)
	c.press("2", "24 waiting", "row 8 ask    008: It would be nice.", "row 16 ask   016: It would")
	c.press("j", "triage › row 16 ask")
	c.pressUntil("e", "( ) billing  ( ) bug  (•) feature")
	c.press("\x1b[D", "(•) bug")
	c.press("\t\x15high\r", "confidence must be a number")
	c.press("\x151\r", "23 waiting", "triage › row 24 ask")
	c.pressUntil("d", "Reject row 24 ask", "this row fails")
	c.press("Spam.\r", "22 waiting", "triage › row 32 ask")
	c.pressUntil("a", "21 waiting")
	c.press("A", "21 marked")
	c.press("a", "Approve 21 approvals?")
	c.pressUntil("y", "approved 21 approvals")

	u.awaitRun(id, api.RunCompleted)
	rows := strings.Split(strings.TrimSpace(strings.ReplaceAll(u.read("out.csv"), "\r", "")), "\n")
	mustEqual(t, "the lines of the output", len(rows), 1+tickets)
	for i := 1; i <= tickets; i++ {
		wantPrefix(t, rows[i], fmt.Sprintf("%03d;", i))
	}
	wantEqual(t, "the approved row", rows[8], "008;It would be nice.;feature;0.4;")
	wantEqual(t, "the edited row", rows[16], "016;It would be nice.;bug;1;")
	wantInOrder(t, rows[24], ";;;", "Spam.")
}
