package session

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
)

// A hand-over starts another agent with a session's brief for its first prompt. That prompt names the session, so the
// new session is linked to it whenever the prompt arrives, by a hook or from a transcript.

// HandoverBriefBytes leaves room in a first prompt for what comes before the brief.
const HandoverBriefBytes = maxFirstPromptBytes - 1024

var handoverStart = regexp.MustCompile(`\A\s*Continue: [^\n]*\n\nTake over the work of session (\S+), `)

// HandOver starts an agent in a session's folder, and gives it the session's brief.
func HandOver(ctx context.Context, from op.Origin, s api.Session, brief, agent string) (api.Done, error) {
	prompt := fmt.Sprintf("Continue: %s\n\nTake over the work of session %s, which ran in %s. Its brief follows. "+
		"Check it against the files, and then go on with what is still open.\n\n%s",
		search.Line(cmp.Or(s.Title, "earlier work"), 100), search.Line(s.ID, 200), search.Line(s.Agent, 40), brief)
	request := api.NewAgent{Agent: agent, Folder: s.Directory, Prompt: withoutControls(prompt)}
	if s.Directory == "" {
		return api.Done{}, op.Errorf(op.CodeInvalidParams, "that session has no folder; give its brief to an agent yourself")
	}
	return Start(ctx, from, request)
}

var controls = regexp.MustCompile(`[^\P{Cc}\n\t]`)

// withoutControls drops what a terminal would take for a key, such as the colour codes in a command's output.
func withoutControls(text string) string { return controls.ReplaceAllString(text, "") }

// sessionContinuedBy returns the session that an event's prompt hands over, if it is such a prompt.
func sessionContinuedBy(event api.SessionEvent) string {
	if event.Kind != api.EventPrompt {
		return ""
	}
	if match := handoverStart.FindStringSubmatch(event.Text); match != nil {
		return match[1]
	}
	return ""
}
