package session

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/internal/session/tmux"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// keyPause comes between the steps of typing. An agent takes keys that come together for one paste.
	keyPause = 250 * time.Millisecond
	// echoTime is how long an agent may take to show what was typed.
	echoTime = 5 * time.Second
	echoPoll = 50 * time.Millisecond
)

// testPaste finds out what has an agent's keyboard, since most agents do not report an open menu. An input box shows
// it on two lines. A menu ignores it, or shows it on the one line of its search field. No menu has these signs as keys.
const testPaste = "⟦⟦\n⟧⟧"

var testPasteOnTwoLines = regexp.MustCompile(`⟦⟦[^\n⟦⟧]*\n[^\n⟦⟧]*⟧⟧`)

// These clear a draft of up to 20 lines on each side of the cursor. Each is a step of its own, because Claude Code
// ignores a longer burst of keys.
var (
	clearBeforeCursor = slices.Repeat([]string{"C-u"}, 40)
	clearAfterCursor  = slices.Repeat([]string{"C-k", "Delete"}, 20)
	// In Gemini CLI, ctrl+u stops at the start of a line. In Codex and OpenCode, backspace also leaves shell mode.
	clearEarlierLines = slices.Repeat([]string{"BSpace", "C-u"}, 20)
)

// typeMessage replaces any draft in an agent's input box with a message, and submits it.
func (b *Board) typeMessage(ctx context.Context, from op.Origin, t target, pane tmux.Pane, message string) error {
	b.typing.Lock()
	defer b.typing.Unlock()
	box := &inputBox{pane: pane, agent: t.host}
	press := func(keys ...string) func() error {
		return func() error { return pane.Press(ctx, keys...) }
	}
	return b.typeSteps(ctx, from, t,
		func() error { return box.checkTakesPrompt(ctx) },
		press(clearBeforeCursor...),
		press(clearAfterCursor...),
		press(clearEarlierLines...),
		func() error { return box.pasteOnceCleared(ctx, message) },
		press("Enter"),
	)
}

// inputBox is where an agent's terminal takes a prompt.
type inputBox struct {
	pane  tmux.Pane
	agent host.Interactive
	// earlierTestPastes is how often the screen showed testPaste before this message, as its conversation may.
	earlierTestPastes int
}

func countTestPastes(screen string) int { return len(testPasteOnTwoLines.FindAllString(screen, -1)) }

// checkTakesPrompt says why the agent would not take typed text for a prompt. If it would, the box is left holding
// testPaste.
func (box *inputBox) checkTakesPrompt(ctx context.Context) error {
	screen, err := box.pane.Screen(ctx)
	if err != nil {
		return err
	}
	if modal, hasModes := box.agent.(host.Modal); hasModes {
		if mode := modal.InputMode(screen); mode != "" {
			return fmt.Errorf("its input box is in %s; go there and press Escape", mode)
		}
	}

	box.earlierTestPastes = countTestPastes(screen)
	if err := box.pane.Paste(ctx, testPaste); err != nil {
		return err
	}
	isShown, err := awaitScreen(ctx, box.pane, box.showsTestPaste)
	if err != nil || isShown {
		return err
	}
	if err := box.pane.Press(ctx, "C-u"); err != nil { // takes the paste out of a menu's search field
		return err
	}
	return errors.New("its input box does not take text, as when a menu is open; go there and close the menu")
}

func (box *inputBox) showsTestPaste(screen string) bool {
	return countTestPastes(screen) > box.earlierTestPastes
}

func (box *inputBox) pasteOnceCleared(ctx context.Context, message string) error {
	isCleared, err := awaitScreen(ctx, box.pane, func(screen string) bool { return !box.showsTestPaste(screen) })
	if err != nil {
		return err
	}
	if !isCleared {
		return errors.New("its input box could not be cleared; type the message in its own window")
	}
	return box.pane.Paste(ctx, message)
}

// awaitScreen reports whether a pane's screen meets a condition within echoTime.
func awaitScreen(ctx context.Context, pane tmux.Pane, holds func(screen string) bool) (bool, error) {
	for deadline := time.Now().Add(echoTime); time.Now().Before(deadline); time.Sleep(echoPoll) {
		screen, err := pane.Screen(ctx)
		if err != nil {
			return false, err
		}
		if holds(screen) {
			return true, nil
		}
	}
	return false, nil
}

// typeSteps takes steps of typing, and checks before each that no dialog is open, which a key would answer.
func (b *Board) typeSteps(ctx context.Context, from op.Origin, t target, steps ...func() error) error {
	for i, step := range steps {
		if i > 0 {
			time.Sleep(keyPause)
		}
		if err := b.checkTakesText(ctx, from, t.ID); err != nil {
			return err
		}
		if err := step(); err != nil {
			return op.Errorf(api.CodeWrongActivity, "nothing was sent to %s: %v", t.host.Title(), err)
		}
	}
	return nil
}

func (b *Board) checkTakesText(ctx context.Context, from op.Origin, id string) error {
	t, err := b.liveTarget(ctx, from, id)
	if err != nil {
		return err
	}
	found, err := b.probe(ctx, t.Session.Session)
	if err != nil {
		return err
	}
	if t.Activity == api.ActivityBlocked || found.Activity == api.ActivityBlocked || found.ShowsDialog {
		return op.Errorf(api.CodeWrongActivity,
			"%s is asking something, and a key would answer that; answer it first", t.host.Title())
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
