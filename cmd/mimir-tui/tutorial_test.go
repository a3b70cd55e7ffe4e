package main

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mimir/engine/modeltest"
)

const (
	tutorialModel  = "llama3.2:3b"
	tutorialAnswer = "Move it, once a trial shows that Postgres keeps up at peak load."
	linesLeftOut   = "…"
)

var (
	tutorialBlock = regexp.MustCompile("(?s)```(yaml|console)\n(.*?)```")
	shownID       = regexp.MustCompile(`\b(run|approval)-[0-9a-f]{12}\b`)
	timeOrSize    = regexp.MustCompile(`\b[0-9.]+(m?s|m| tokens)\b| \d{2,}\b`)
)

// TestTheTutorialWorksAsShown types each command of the tutorial into a shell, and looks for each line that it shows.
func TestTheTutorialWorksAsShown(t *testing.T) {
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply { return modeltest.Say(tutorialAnswer) })
	tutorial, err := os.ReadFile("../../docs/getting-started.md")
	mustSucceed(t, err)

	reader := u.tutorialReader()
	for _, block := range tutorialBlock.FindAllStringSubmatch(string(tutorial), -1) {
		if block[1] == "yaml" {
			u.write("shop/notes.yaml", block[2])
			continue
		}
		reader.followAll(block[2])
	}
	if reader.commands < 10 {
		t.Errorf("got %d commands in the tutorial, want at least 10", reader.commands)
	}
}

// tutorialReader is a user who follows the tutorial.
type tutorialReader struct {
	*user
	realIDs  map[string]string // by the id that the tutorial shows
	commands int
}

// tutorialReader puts the user in the folder shop, with mimir-tui on their PATH.
func (u *user) tutorialReader() *tutorialReader {
	u.model.SetModels(tutorialModel)
	u.folder = filepath.Dir(u.write("shop/README", "A shop."))
	self, err := os.Executable()
	mustSucceed(u, err)
	bin := filepath.Dir(u.write("bin/mimir-tui", "#!/bin/sh\nexec '"+self+"' \"$@\"\n"))
	u.env = append(u.env, "PATH="+bin+":"+os.Getenv("PATH"))
	return &tutorialReader{user: u, realIDs: map[string]string{}}
}

// followAll follows each command of a block.
func (r *tutorialReader) followAll(block string) {
	for _, exchange := range strings.Split("\n"+block, "\n$ ")[1:] {
		command, shown, _ := strings.Cut(exchange, "\n")
		r.follow(command, shown)
	}
}

// follow runs a command and compares its output with what the tutorial shows.
func (r *tutorialReader) follow(command, shown string) {
	r.commands++
	command = shownID.ReplaceAllStringFunc(command, func(id string) string { return r.realIDs[id] })
	output := r.shell(command)
	if strings.HasSuffix(command, " list") { // the reader is told to look again while a run is still working
		r.eventually(command+" prints\n"+shown, func() bool {
			output = r.shell(command)
			return len(missingLines(output, shown)) == 0
		})
	}
	for _, line := range missingLines(output, shown) {
		r.Fatalf("%s: got\n%s\nwant a line like %q", command, output, line)
	}
	realIDs := shownID.FindAllString(output, -1)
	for i, id := range shownID.FindAllString(shown, -1) {
		r.realIDs[id] = realIDs[i]
	}
}

// shell runs a command line that has to succeed, and returns both of its outputs.
func (r *tutorialReader) shell(line string) string {
	ctx, cancel := context.WithTimeout(r.Context(), r.timeout)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", "-c", line)
	command.Env = r.env
	command.Dir = r.folder
	output, err := command.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: got %v, want success:\n%s", line, err, output)
	}
	return string(output)
}

// missingLines returns the shown lines that the output lacks. Ids, times, counts of tokens and alignment may differ.
func missingLines(output, shown string) (missing []string) {
	printed := map[string]bool{linesLeftOut: true}
	for line := range strings.Lines(output) {
		printed[withoutWhatVaries(line)] = true
	}
	for line := range strings.Lines(shown) {
		start, isCut := strings.CutSuffix(withoutWhatVaries(line), " "+linesLeftOut)
		hasStart := func(whole string) bool { return isCut && strings.HasPrefix(whole, start) }
		if !printed[start] && !slices.ContainsFunc(slices.Collect(maps.Keys(printed)), hasStart) {
			missing = append(missing, line)
		}
	}
	return missing
}

func withoutWhatVaries(line string) string {
	line = shownID.ReplaceAllString(line, "ID")
	line = timeOrSize.ReplaceAllString(line, " N ")
	return strings.Join(strings.Fields(line), " ")
}
