package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/internal/session/tmux"
	"mimir/engine/op"
	"mimir/engine/textual"
)

const maxMessageBytes = 64 << 10

// target is a live session that the operator acts on, with its host.
type target struct {
	api.Session
	host host.Interactive
}

// liveTarget returns a session whose agent is running, as it is at this moment.
func (b *Board) liveTarget(ctx context.Context, from op.Origin, id string) (target, error) {
	s, err := b.Find(ctx, from, id)
	if err != nil {
		return target{}, err
	}
	if d, isDriven := b.drivenSession(s.ID); isDriven {
		return target{}, d.errNoTerminal()
	}
	if err := b.Check(ctx, s.ID); err != nil {
		return target{}, err
	}
	if s, err = b.Find(ctx, from, s.ID); err != nil {
		return target{}, err
	}

	agent, isKnown := all.Named[host.Interactive](s.Agent)
	switch {
	case s.Activity == api.ActivityEnded:
		return target{}, op.Errorf(api.CodeWrongActivity, "that session has ended; reopen it first")
	case !isKnown:
		return target{}, op.Errorf(api.CodeNoTmux, "Mimir cannot find the terminal of %.60s; go to its own window", s.Agent)
	}
	return target{Session: s, host: agent}, nil
}

// pane returns the tmux pane that is known to be the agent's. Otherwise its error says what to do by hand.
func (t target) pane(ctx context.Context, from op.Origin, byHand string) (tmux.Pane, error) {
	if t.ProcessStart == "" {
		return tmux.Pane{}, op.Errorf(api.CodeNoTmux, "Mimir cannot tell which terminal is this %s's; %s%s",
			t.host.Title(), byHand, t.resumeAdvice())
	}
	pane, isFound := tmux.PaneOf(ctx, t.PID, from.Environment)
	if !isFound {
		return pane, op.Errorf(api.CodeNoTmux, "%s (process %d) is not in a tmux pane; %s%s",
			t.host.Title(), t.PID, byHand, t.resumeAdvice())
	}
	return pane, nil
}

func (t target) resumeAdvice() string {
	if t.Reopen == nil {
		return ""
	}
	return ". For Mimir to reach it, quit it there, and in tmux run: " + inFolder(t.Directory, t.Reopen)
}

// GoTo shows the pane of a session's agent.
func (b *Board) GoTo(ctx context.Context, from op.Origin, ref api.Ref) (api.Done, error) {
	t, err := b.liveTarget(ctx, from, ref.ID)
	if err != nil {
		return api.Done{}, err
	}
	pane, err := t.pane(ctx, from, "go to its own window")
	if err != nil {
		return api.Done{}, err
	}
	if tmux.SocketIn(from.Environment) != pane.Socket {
		return api.Done{}, op.Errorf(api.CodeNoTmux, "this terminal is not in the tmux that %s is in; run: %s",
			t.host.Title(), textual.CommandLine(pane.Command("attach", "-t", pane.ID)))
	}
	b.Approvals.NoteLeaving()
	return api.Done{Message: "Went to " + t.host.Title() + "."}, pane.Show(ctx)
}

// Send gives a session's agent a prompt.
func (b *Board) Send(ctx context.Context, from op.Origin, in api.SessionText) (api.Done, error) {
	message, err := checkedPrompt(in.Text)
	if err != nil {
		return api.Done{}, err
	}
	if message == "" {
		return api.Done{}, op.Errorf(op.CodeInvalidParams, "the message is blank")
	}
	s, _ := b.Find(ctx, from, in.ID) // liveTarget reports a fault
	if d, isDriven := b.drivenSession(s.ID); isDriven {
		return d.send(ctx, message)
	}
	t, err := b.liveTarget(ctx, from, in.ID)
	if err != nil {
		return api.Done{}, err
	}
	done := api.Done{Message: "Sent to " + t.host.Title() + "."}
	if remote, isRemote := t.host.(host.Remote); isRemote {
		if err := remote.Send(ctx, runningOf(t.Session.Session), message); !errors.Is(err, host.ErrOnlyKeys) {
			return done, err
		}
	}

	pane, err := t.pane(ctx, from, "type the message in its own window")
	if err != nil {
		return api.Done{}, err
	}
	return done, b.typeMessage(ctx, from, t, pane, message)
}

// checkedPrompt returns a prompt with plain line ends. It refuses a control character, which a terminal takes for a
// key.
func checkedPrompt(text string) (string, error) {
	if len(text) > maxMessageBytes {
		return "", op.Errorf(op.CodeTooLarge, "the text is over the limit of 64 KiB; put it in a file, and name that")
	}
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if at := strings.IndexFunc(text, isControl); at >= 0 {
		return "", op.Errorf(op.CodeInvalidParams, "the text has the control character %q; take it out", text[at:at+1])
	}
	return text, nil
}

// Interrupt stops the turn of a session's agent.
func (b *Board) Interrupt(ctx context.Context, from op.Origin, ref api.Ref) (api.Done, error) {
	t, err := b.liveTarget(ctx, from, ref.ID)
	if err != nil {
		return api.Done{}, err
	}
	if t.Activity != api.ActivityWorking && t.Activity != api.ActivityBlocked {
		return api.Done{}, op.Errorf(api.CodeWrongActivity, "%s is not working, so there is nothing to stop", t.host.Title())
	}
	done := api.Done{Message: "Interrupted " + t.host.Title() + "."}
	if remote, isRemote := t.host.(host.Remote); isRemote {
		if err := remote.Interrupt(ctx, runningOf(t.Session.Session)); !errors.Is(err, host.ErrOnlyKeys) {
			return done, err
		}
	}

	keys := t.host.InterruptKeys()
	pane, err := t.pane(ctx, from, fmt.Sprintf("press %s in its own window", strings.Join(keys, " and then ")))
	if err != nil {
		return api.Done{}, err
	}
	if err := b.checkIsShown(ctx, t); err != nil {
		return api.Done{}, err
	}
	for i, key := range keys {
		if i > 0 {
			time.Sleep(keyPause)
		}
		if err := pane.Press(ctx, key); err != nil {
			return api.Done{}, op.Errorf(api.CodeWrongActivity, "%s was not interrupted: %v", t.host.Title(), err)
		}
	}
	return done, b.awaitStopped(ctx, from, t)
}

// awaitStopped checks that the keys of an interruption stopped the turn, since an open menu takes them for itself.
func (b *Board) awaitStopped(ctx context.Context, from op.Origin, interrupted target) error {
	for deadline := time.Now().Add(echoTime); time.Now().Before(deadline); time.Sleep(keyPause) {
		s, err := b.Find(ctx, from, interrupted.ID)
		if err != nil {
			return err
		}
		if s.Activity != interrupted.Activity || !s.ChangedAt.Equal(interrupted.ChangedAt) {
			return nil
		}
		found, err := b.probe(ctx, s.Session)
		if err != nil || found.Activity == api.ActivityYourTurn {
			return err
		}
	}
	return op.Errorf(api.CodeWrongActivity,
		"%s has not stopped, perhaps because the key only closed a menu; interrupt it again", interrupted.host.Title())
}
