// Package op declares operations: the one vocabulary that MCP tools, CLI
// commands and console actions share. It imports nothing else of Mimir's.
package op

import (
	"context"
	"io"
	"slices"
)

// Role says how much a caller may do. The listener sets it, never a message.
type Role int

const (
	// Agent is any MCP client. It may ask for approval and never grant it.
	Agent Role = iota + 1
	// Operator is the person at the console or the command line.
	Operator
)

// Info describes an operation to the surfaces that publish it.
type Info struct {
	Name        string
	Description string
	Toolset     string
	Role        Role // the least role that may call it
	Changes     bool
	// Destructive says that a change may undo or end something, and Idempotent
	// that the same call again changes nothing more.
	Destructive, Idempotent bool
	// OpenWorld says that it may send text to a model server.
	OpenWorld bool
	// Unlisted keeps it from the clients that do not ask for its toolset.
	Unlisted bool
	// Hidden keeps it from all, since a setting has switched it off.
	Hidden bool
	// An agent's tool that Changes something refuses an argument that it does not know, since a misspelt limit or
	// gate must not go unnoticed. Strict does so for any other operation, and Lenient lifts it.
	Strict, Lenient bool
	// Ignored names the arguments that a peer's clients send, and that need no effect here.
	Ignored []string
	// TextOnly is for a caller that refuses a reply with structured content beside its text.
	TextOnly bool
	// Result names the member of the reply that a model gets first, when not all of the reply fits.
	Result string
	// Returns describes the reply, in TypeScript, where its type cannot.
	Returns string
	// Refusal gives an error the shape that the operation's dialect expects.
	// When it is nil, the Error itself is the reply.
	Refusal func(*Error) any
	// Route, unless it is nil, publishes it over HTTP in place of as a tool.
	Route *Route
}

func (i Info) refusesUnknown() bool {
	return i.Strict || (i.Changes && i.Toolset != "" && i.Role == Agent && i.Route == nil && !i.Lenient)
}

// Route is how an operation is reached over HTTP.
type Route struct {
	Pattern string // as for http.ServeMux
	Status  int    // of success, where that is not 200
	// Statuses has the status of each error code that is the route's own.
	Statuses map[string]int
	// Lenient takes a broken body for an empty one.
	Lenient bool
	// Guarded serves it beside MCP, behind the token, and not on the port that has none.
	Guarded bool
}

// Prose is a reply that models should read as this text, and not as its JSON.
type Prose interface{ Text() string }

// Outcome is a reply that reports on work which may have failed. Its Aside is for models too, apart from its text.
type Outcome interface {
	Prose
	Failed() bool
	Aside() string
}

// Repeating is a reply that says some things twice for the sake of programs. A model reads it without the repeats.
type Repeating interface{ WithoutRepeats() any }

// File is the reply of a route that is not JSON.
type File struct {
	Name, MediaType string
	Body            []byte
}

// Download is a File that is written as it is sent.
type Download struct {
	Name, MediaType string
	Write           func(io.Writer) error
}

// Stream is the reply of a route that sends events as they happen.
type Stream func(send func(event string, data any) error) error

// Anonymous is the Client of an HTTP request that names none.
const Anonymous = "http"

// Op is an operation with its input and output types.
type Op[In, Out any] Info

// Call runs the operation through c.
func (o Op[In, Out]) Call(ctx context.Context, c Caller, in In) (Out, error) {
	var out Out
	err := c.Call(ctx, o.Name, in, &out)
	return out, err
}

// Caller reaches operations, in this process or in another. Use it through
// Op.Call, which keeps the types of in and out right.
type Caller interface {
	Call(ctx context.Context, name string, in, out any) error
}

// Origin is who makes a call, and the preferences that they connected with.
type Origin struct {
	Role   Role
	Client string // a label for people; it grants nothing
	Folder string // the caller's working folder
	// Project is the one that it was told to work in, whatever its folder.
	Project string
	Model   string // the default model of the runs that it starts
	DryRun  bool   // every run that it starts is a dry run
	CallID  string // the same when a changing call is sent again
	// Toolsets are those that the caller wants listed, and MaxGraphs is how many
	// graphs it lets be stored. Left empty, the owner's settings hold.
	Toolsets  []string
	MaxGraphs int
	// PIDs are the caller's process and its parent, where those are known.
	PIDs []int
	// FindFolder, unless it is nil, looks up the working folder of an HTTP client that did not send it. That is
	// slow, and gives nothing where it cannot be told.
	FindFolder func() string `json:"-"`
	// HasToken says that an HTTP request came with the bearer token.
	HasToken bool
	// Nesting counts the runs through which the call came.
	Nesting int
	// Script is the number of the execution that makes the call, whose writes may have to be undone.
	Script int64
	// Run is the run whose step makes the call, if one does. Whatever the call starts draws on its budgets.
	Run string
	// Step is the path of that step.
	Step string
	// Session is the agent's session that started that run, if that is known.
	Session string
	// Thread is the client's own id for the conversation that makes the call, if it sends one.
	Thread string
	// Barred names the operations and toolsets that it may not call, itself or through a script or a run.
	Barred []string
	// Environment is the caller's own, for the commands of the runs that it starts. It is nil where it is not known.
	Environment []string
	// ReadOnly says that it may change nothing.
	ReadOnly bool
	// Progress, unless it is nil, tells the caller how a long call is going.
	Progress func(done, total float64, message string)
	// Waiting, unless it is nil, is told of the approval that is all that the call waits for, and "" when it goes on.
	// Such a caller waits for as long as the operator takes.
	Waiting func(approval string) `json:"-"`
	// Failed, unless it is nil, is told how much failed in each run that the caller has waited for to its end.
	Failed func(runID string, failures int) `json:"-"`
}

// IsBarredFrom reports whether the caller may not call an operation.
func (o Origin) IsBarredFrom(info Info) bool {
	return slices.Contains(o.Barred, info.Name) || slices.Contains(o.Barred, info.Toolset)
}

// None is the input or output of an operation that has none.
type None struct{}
