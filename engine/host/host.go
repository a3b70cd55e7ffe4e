// Package host describes the coding agents that Mimir works with. Such an agent is a host.
//
// All that Mimir knows of one host is in one subpackage, and package all lists them. To add a host, write a package
// with a type that implements Installer or Manual, Hooked if the host has hooks, and Interactive if the board can
// follow it. Then add one line to that list. The commands and the test suite follow from the list.
package host

import (
	"context"
	"io"
	"regexp"

	"mimir/engine/api"
	"mimir/engine/host/edit"
)

// Host is a coding agent. Every host is also either an Installer or a Manual.
type Host interface {
	// Name is the host's name in commands and in stored sessions, such as claude-code.
	Name() string
	// Title is the host's name in sentences, such as Claude Code.
	Title() string
	// ResumeCommand returns the command that continues one of the host's sessions, or nil if there is none.
	// An agent wrote the id and the transcript's path, so no part of them may become the program or a flag.
	ResumeCommand(sessionID, transcript string) []string
	// RecognisesSessionID reports whether an id has a form that only this host gives to sessions.
	RecognisesSessionID(id string) bool
}

// Manual is a host whose user adds Mimir to its settings by hand.
type Manual interface {
	Host
	// Snippet returns the text to add, and the file to add it to.
	Snippet(setup Setup) (text, file string)
}

// Installer is a host whose settings Mimir edits. It only adds to them, and can remove exactly what it added.
type Installer interface {
	Host
	// Found reports whether the host is installed, or has ever run.
	Found() bool
	// Binary returns the Mimir program that the host is set up to run. It is empty if the host is not set up.
	Binary() string
	// Options lists the choices that this host's set-up offers.
	Options() []Option
	// Plan returns what a set-up would change, and changes nothing.
	Plan(setup Setup) (edit.Changes, error)
	// Conflict returns what the host would load that clashes with Mimir, or nil.
	Conflict() (*Conflict, error)
	// Obstacles names each setting that keeps the host from using what was set up, with its fix.
	// Each is the rest of a sentence that starts with the host's title.
	Obstacles() []string
	// NextStep says what the user has to do after a set-up.
	NextStep() string
}

// Option is an on-or-off choice in a host's set-up. The set-up command has a flag for it.
type Option struct {
	Name, Usage string
	// Question, if it is set, is asked when the option is not given and would change something.
	Question string
	// Hint is printed when the question cannot be asked.
	Hint string
}

// Conflict is an extension of a host whose tools have the same names as Mimir's.
type Conflict struct {
	// Name is the extension's name.
	Name string
	// Sources lists where the host finds the extension: entries in its settings, files and folders.
	Sources []string
	// Disable stops the host from loading the extension. It deletes nothing, and moves what it removes to Backup.
	Disable func() error
	Backup  string
	// Advice is what to tell the user after Disable.
	Advice string
}

// Hooked is a host that runs `mimir-tui hook NAME` when something happens in a session.
type Hooked interface {
	Host
	Hook() Hook
}

// Hook is how Mimir answers a host's hook command.
type Hook struct {
	// Summary describes the command in its help.
	Summary string
	// MustSucceed means that the command has to exit with 0 even after an error.
	MustSucceed bool
	// Answer reads one event in the host's format, passes it to Mimir, and writes the reply that the host expects.
	Answer func(ctx context.Context, in io.Reader, out io.Writer, mimir Mimir) error
}

// MaxHookBytes is the most that a hook reads from its host.
const MaxHookBytes = 8 << 20

// Mimir is what a hook can ask of Mimir. A folder is the host's working folder, and may be empty.
type Mimir interface {
	// AskPermission waits for the operator's decision. The outcome is api.AskThere if the host should ask by itself.
	AskPermission(ctx context.Context, folder string, request api.Permission) (api.Ruling, error)
	// RecordEvent stores an event, and returns a recovery brief if the event asks for one or is a hand-over.
	RecordEvent(ctx context.Context, folder string, event api.AgentEvent) (brief string, err error)
	// SpoolEvent keeps an event on disk until Mimir next runs.
	SpoolEvent(folder, project string, event api.AgentEvent) error
}

// NoSessions is embedded by a host whose sessions Mimir can neither recognise nor resume.
type NoSessions struct{}

// ResumeCommand implements Host.
func (NoSessions) ResumeCommand(_, _ string) []string { return nil }

// RecognisesSessionID implements Host.
func (NoSessions) RecognisesSessionID(string) bool { return false }

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// IsUUID reports whether an id is a UUID in lower case, and so is safe as an argument.
func IsUUID(id string) bool { return uuid.MatchString(id) }
