package session

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/internal/session/tmux"
	"mimir/engine/op"
	"mimir/store"
)

// keyPause comes between the steps of typing. An agent takes keys that come together for one paste.
const keyPause = 250 * time.Millisecond

// These clear a draft of up to 20 lines on each side of the cursor. Each is a step of its own, because Claude Code
// ignores a longer burst of keys.
var (
	clearBeforeCursor = slices.Repeat([]string{"C-u"}, 40)
	clearAfterCursor  = slices.Repeat([]string{"C-k", "Delete"}, 20)
	// In Gemini CLI, ctrl+u stops at the start of a line. In the other agents, this also leaves shell mode.
	clearEarlierLines = slices.Repeat([]string{"BSpace", "C-u"}, 20)
)

// checkTypable refuses a prompt that would not be a prompt if it were typed.
func checkTypable(prompt string) error {
	if strings.HasPrefix(prompt, "!") {
		return op.Errorf(op.CodeInvalidParams,
			"an agent may run a message that starts with ! as a shell command; start the message with a word")
	}
	return nil
}

// typeMessage types a message to a session's agent. It checks before each step that no dialog is open, which a key
// would answer.
func (b *Board) typeMessage(ctx context.Context, from op.Origin, t target, pane tmux.Pane, message string) error {
	if err := checkTypable(message); err != nil {
		return err
	}
	b.typing.Lock()
	defer b.typing.Unlock()
	return typePrompt(ctx, t.host, pane, message, func() error { return b.checkTakesKeys(ctx, from, t.ID) })
}

// typePrompt replaces any draft in an agent's input box with a prompt, and submits it. It stops if
// checkBeforeStep fails.
func typePrompt(
	ctx context.Context, agent host.Interactive, pane tmux.Pane, prompt string, checkBeforeStep func() error,
) error {
	box := &inputBox{pane: pane, promptSigns: agent.PromptSigns()}
	press := func(keys ...string) func() error {
		return func() error { return pane.Press(ctx, keys...) }
	}
	err := typeSteps(agent, checkBeforeStep,
		func() error { return box.checkTakesText(ctx) },
		press(clearBeforeCursor...),
		press(clearAfterCursor...),
		press(clearEarlierLines...),
		func() error { return box.checkIsEmptyPrompt(ctx) },
		// Without the space, Enter would pick the completion of a last @word, or add a line after a last backslash.
		func() error { return box.replaceTest(ctx, prompt+" ") },
		press("Enter"),
	)
	if err == nil {
		return nil
	}
	if !box.takeBackTest(context.WithoutCancel(ctx)) {
		return fmt.Errorf("%w. Its input box may still hold the signs ⟦ and ⟧; delete them", err)
	}
	return err
}

func typeSteps(agent host.Interactive, checkBeforeStep func() error, steps ...func() error) error {
	for i, step := range steps {
		if i > 0 {
			time.Sleep(keyPause)
		}
		if err := checkBeforeStep(); err != nil {
			return err
		}
		if err := step(); err != nil {
			return op.Errorf(api.CodeWrongActivity, "nothing was sent to %s: %v", agent.Title(), err)
		}
	}
	return nil
}

// checkTakesKeys refuses a session whose agent reports a question or a menu, or shows another session.
func (b *Board) checkTakesKeys(ctx context.Context, from op.Origin, id string) error {
	t, err := b.liveTarget(ctx, from, id)
	if err != nil {
		return err
	}
	found, err := b.probe(ctx, t.Session.Session)
	if err != nil {
		return err
	}
	if t.Activity == api.ActivityBlocked || found.Activity == api.ActivityBlocked {
		return op.Errorf(api.CodeWrongActivity,
			"%s is asking something, and a key would answer that; answer it first", t.host.Title())
	}
	if found.ShowsDialog {
		return op.Errorf(api.CodeWrongActivity,
			"%s shows a menu, which would take the keys; go there and close the menu", t.host.Title())
	}
	return b.checkIsShown(ctx, t)
}

// checkIsShown refuses a session whose process has gone on to another session, which would get the keys.
func (b *Board) checkIsShown(ctx context.Context, t target) error {
	live, err := b.Store.WatchedSessions(ctx)
	isLater := func(other store.Session) bool {
		return other.PID == t.PID && other.ProcessStart == t.ProcessStart && other.StartedAt.After(t.StartedAt) &&
			other.HeardAt.After(t.HeardAt)
	}
	if slices.ContainsFunc(live, isLater) {
		return op.Errorf(api.CodeWrongActivity, "%s shows another session now; go there and switch back", t.host.Title())
	}
	return err
}
