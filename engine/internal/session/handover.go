package session

import (
	"context"
	"fmt"
	"regexp"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// A hand-over starts another agent with a first prompt that names a session. Any account on the machine can read a
// command line, so the prompt holds nothing that was said in that session. The brief is Mimir's reply to the hook that
// reports the prompt, and Mimir keeps no copy of it. The new session is linked to the named one whenever the prompt
// arrives, by a hook or from a transcript.

// HandoverBriefBytes is within what every agent takes from a hook. Codex would put a longer reply in a file.
const HandoverBriefBytes = 7 << 10

// handoverStart also matches the prompts of earlier versions, which began with a title. The Pi package and the OpenCode
// plugin know the same words.
var handoverStart = regexp.MustCompile(
	`\A\s*(?:Continue: [^\n]*\n\n)?Take over the work of session ([^\n]+?), which ran in `)

// HandOver starts an agent in a session's folder, to continue that session.
func HandOver(ctx context.Context, from op.Origin, s api.Session, agentName string) (api.Done, error) {
	if s.Directory == "" {
		return api.Done{}, op.Errorf(op.CodeInvalidParams, "that session has no folder; give its brief to an agent yourself")
	}
	agent, err := agentCalled(agentName)
	if err != nil {
		return api.Done{}, err
	}
	prompt := fmt.Sprintf("Take over the work of session %s, which ran in %s.\n\n"+
		"Mimir adds its recovery brief to this prompt. If the brief is missing, run `%s` for it. "+
		"Check it against the files, and then go on with what is still open.",
		s.ID, search.Line(s.Agent, 40), textual.CommandLine([]string{"mimir-tui", "sessions", "recover", s.ID}))
	if prompt, err = checkedFirstPrompt(prompt); err != nil {
		return api.Done{}, err
	}
	command := agent.StartCommand(prompt)
	started, err := launch(ctx, from, agent, api.NewAgent{Folder: s.Directory}, command, command)
	return started.done, err
}

// HandedOverBy returns the session that an event hands over, if the event is such a prompt.
func HandedOverBy(kind api.EventKind, text string) string {
	if kind != api.EventPrompt {
		return ""
	}
	if match := handoverStart.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// nameSuccessor names a session after the session that it continues, since its own first prompt says little.
func (b *Board) nameSuccessor(ctx context.Context, successor store.Session) error {
	const titleBytes = 100
	earlier, err := b.Memory.Session(ctx, successor.Continues)
	if err != nil || earlier.Title == "" {
		return nil //nolint:nilerr // the earlier session may have been pruned, and the prompt then serves as a title
	}
	return b.update(ctx, successor.ID, func(s *store.Session) {
		s.Name = b.Filter.WithoutRedacted("Continue: " + search.Line(earlier.Title, titleBytes))
	})
}
