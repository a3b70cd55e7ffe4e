// Package acp runs a coding agent, and speaks the Agent Client Protocol with it.
//
// One goroutine drives an Agent: it opens a session, sends a prompt, and takes events until the turn is over. The
// connection's own goroutines only add to the queue of events, so that goroutine may take its time over each.
package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"mimir/engine/host"
	"mimir/engine/internal/proc"
	"mimir/engine/textual"
)

const (
	// startTime is how long an agent may be silent while it starts.
	startTime = 60 * time.Second
	// rubbishTime is how long an agent may be silent after it has written something other than a message.
	rubbishTime = 15 * time.Second
	// stopTime is how long an agent is given to end its turn, and then to save its session and exit.
	stopTime = 2 * time.Second
)

// Agent is a coding agent's process. Close it when done.
type Agent struct {
	adapter       host.Adapter
	process       *proc.Process
	connection    *sdk.Connection
	input         io.Closer
	output        *messageReader
	errors        lastWords
	session       sdk.SessionId
	startPatience time.Duration
	// news has a value when the queue has grown.
	news chan struct{}
	// closing is closed once nobody will answer a request.
	closing chan struct{}

	// mu guards the fields below.
	mu          sync.Mutex
	sessionMeta json.RawMessage
	// turnEnded is nil outside a turn, when updates are dropped and requests are refused.
	turnEnded chan struct{}
	queue     []Event
	calls     map[string]*openCall
}

// Start starts an agent. Nothing that it starts outlives it, and it does not outlive Mimir.
func Start(adapter host.Adapter, folder string, environment []string) (*Agent, error) {
	agentsInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer agentsInput.Close()
	output, agentsOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer agentsOutput.Close()

	a := &Agent{
		adapter: adapter, input: input, output: newMessageReader(output),
		news: make(chan struct{}, 1), closing: make(chan struct{}),
	}
	a.process, err = proc.Start(proc.Spec{
		Command: adapter.Command, Dir: folder, Env: environment,
		Stdin: agentsInput, Stdout: agentsOutput, Stderr: &a.errors, Detached: true, Supervised: true,
	})
	if err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	a.connection = sdk.NewConnection(a.handle, input, a.output)
	a.connection.SetLogger(slog.New(slog.DiscardHandler)) // it would log the agent's text
	return a, nil
}

// PID returns the id of the process that lives exactly as long as the agent.
func (a *Agent) PID() int { return a.process.PID() }

// Close stops the agent's turn, lets it save its session, and ends it.
func (a *Agent) Close() {
	if turnEnded := a.turn(); turnEnded != nil {
		a.Cancel()
		close(a.closing)
		awaitBriefly(turnEnded)
	}
	_ = a.input.Close() // the agent may have closed its end
	awaitBriefly(a.process.Exited())
	a.process.Kill()
	a.output.close()
}

func awaitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(stopTime):
	}
}

// await returns once ready has a value or is closed. Its error says why that will not happen.
func (a *Agent) await(ctx context.Context, ready <-chan struct{}, patience time.Duration) error {
	waitingSince := time.Now()
	check := time.NewTicker(min(patience, time.Second))
	defer check.Stop()
	for {
		select {
		case <-ready:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-check.C:
		}
		heardAt, rubbish := a.output.lastHeard()
		silence := min(time.Since(heardAt), time.Since(waitingSince))
		switch {
		case rubbish != "" && (silence >= patience || silence >= rubbishTime && !a.isInCall()):
			return errRubbish(rubbish)
		case silence >= patience:
			return fmt.Errorf("it was silent for %s%s", patience, a.errors.quoted())
		}
	}
}

func errRubbish(line string) error {
	return fmt.Errorf("it does not speak the Agent Client Protocol; it wrote %q", line)
}

// SignInError says that an agent has no account to work with.
type SignInError struct{ error }

// explain returns the cause of a request that failed.
func (a *Agent) explain(failure error) error {
	const authenticationRequired = -32000
	if a.HasEnded() {
		return a.explainEnd()
	}
	refusal, isRefusal := errors.AsType[*sdk.RequestError](failure)
	if !isRefusal {
		return failure
	}
	if strings.Contains(string(refusal.Data), syscall.EPIPE.Error()) { // the request could not be written
		return a.explainEnd()
	}
	cause := errors.New(textual.Shorten(strings.TrimSpace(refusal.Message+" "+string(refusal.Data)), 1000))
	if refusal.Code == authenticationRequired {
		return SignInError{cause}
	}
	return cause
}

// explainEnd says why the connection has ended.
func (a *Agent) explainEnd() error {
	if fault := a.output.fault(); fault != nil {
		return fault
	}
	select {
	case <-a.process.Exited():
	case <-time.After(stopTime):
		return fmt.Errorf("it closed its connection%s", a.errors.quoted())
	}
	said := a.errors.quoted()
	if _, rubbish := a.output.lastHeard(); rubbish != "" {
		said += fmt.Sprintf("; in place of a message it wrote %q", rubbish)
	}
	return fmt.Errorf("it exited with code %d%s", a.process.ExitCode(), said)
}

// lastWords keeps the end of what an agent writes to its standard error.
type lastWords struct {
	mu   sync.Mutex
	kept []byte
}

func (w *lastWords) Write(text []byte) (int, error) {
	const keptBytes = 600
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kept = append(w.kept, text...)
	w.kept = w.kept[max(len(w.kept)-keptBytes, 0):]
	return len(text), nil
}

// quoted returns the words as the end of a sentence, or nothing.
func (w *lastWords) quoted() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	words := strings.Fields(strings.ToValidUTF8(string(w.kept), ""))
	if len(words) == 0 {
		return ""
	}
	return ", after it said: " + strings.Join(words, " ")
}

// HasEnded reports whether the connection is over.
func (a *Agent) HasEnded() bool {
	select {
	case <-a.connection.Done():
		return true
	default:
		return false
	}
}
