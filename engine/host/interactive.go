package host

import (
	"context"
	"errors"
	"os"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
)

// Interactive is a host that runs in a terminal, and whose sessions the board follows and acts on.
type Interactive interface {
	Hooked
	// StartCommand returns the command that starts a session, with a first prompt unless that is empty.
	// No part of the prompt may become a flag or a subcommand.
	StartCommand(prompt string) []string
	// InterruptKeys are the keys that stop a turn, by tmux's names for them.
	InterruptKeys() []string
	// PromptSigns are the signs of which one starts the input box while Enter would send a prompt. It is empty if the box
	// has no such sign.
	PromptSigns() string
	// Tools says what each of the host's own tools does. Any other tool's action is a call.
	Tools() map[string]api.Action
	// SettingsNames are the files and folders of a project from which the host takes commands to run.
	SettingsNames() []string
}

// WithPrompt appends a first prompt to a command. The space before it keeps it from being read as a flag, a subcommand
// or a file to attach.
func WithPrompt(command []string, prompt string) []string {
	if prompt == "" {
		return command
	}
	return append(command, " "+prompt)
}

// Running is the agent behind a live session.
type Running struct {
	Session string
	// PID is zero if the agent's process is not known.
	PID int
	// Environment is the one that the agent started with.
	Environment []string
	// Title returns the title of the agent's tmux pane, or nothing. It is nil if the process is not known.
	Title func(context.Context) string
}

// Probed is a host that can be asked what a session is doing. That covers what its hooks do not report, such as a
// prompt that was answered in its terminal.
type Probed interface {
	Interactive
	Probe(context.Context, Running) (_ Report, isKnown bool)
}

// Report is what a probe found.
type Report struct {
	Activity api.Activity
	// Since is when the activity began, if the host says.
	Since time.Time
	// Text says why the turn failed.
	Text string
	// ShowsDialog says that a menu of the host's is open, which takes any key that is typed.
	ShowsDialog bool
}

// EarlyInput is a host that shows an input box while it starts, before it asks its questions.
type EarlyInput interface {
	Interactive
	// HasStarted reports whether a screen is from after those questions.
	HasStarted(screen string) bool
}

// Remote is a host that takes a message or an interruption by a way other than its keyboard.
type Remote interface {
	Interactive
	Send(ctx context.Context, agent Running, message string) error
	Interrupt(context.Context, Running) error
}

// ErrOnlyKeys is how a Remote says that this one agent can only be reached by its keyboard.
var ErrOnlyKeys = errors.New("the agent takes only keys")

// hookDepth is how far above a hook its agent may be. A shell and a wrapper can stand between them.
const hookDepth = 4

// FindAncestor returns the process of the agent that runs this hook: the nearest ancestor for which isAgent is true.
func FindAncestor(isAgent func(pid int, command []string) bool) api.Process {
	for _, ancestor := range proc.Lineage(os.Getppid(), hookDepth) {
		if isAgent(ancestor.PID, proc.CommandOf(ancestor.PID)) {
			return api.Process{PID: ancestor.PID, Start: ancestor.Start}
		}
	}
	return api.Process{}
}
