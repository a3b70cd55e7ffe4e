// Package sandbox runs TypeScript that nobody has read. A script is compiled and
// run in a child of this program, where it reaches only the functions that it is
// given, and which is killed at any limit.
package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// The limits of a script.
const (
	MaxSourceBytes = 256 << 10
	// defaultTime is how long it may compute. Waiting for a call does not count.
	defaultTime = 10 * time.Second
	memoryBytes = 128 << 20
	maxCalls    = 1000
	callsAtOnce = 16
	// outputBytes bounds its console and its result, each.
	outputBytes   = 1 << 20
	argumentBytes = 4 << 20
	keptPrograms  = 64
)

// Sandbox runs scripts. The zero value is ready; Close it when done.
type Sandbox struct {
	pool pool

	mu       sync.Mutex
	programs map[[sha256.Size]byte]*Program
}

// Library is what scripts may call.
type Library struct {
	Names []string
	// Objects names the globals of which any member can be called, as OBJECT.member.
	Objects []string
	// Types declares Mimir, in TypeScript. With none, no types are checked.
	Types string
}

// Host is the world of one script.
type Host interface {
	// Call returns what makes a call, which may run beside others.
	Call(function string, arguments json.RawMessage, line int) func(context.Context) (json.RawMessage, error)
	Log(api.LogLine)
}

// fault is what is wrong with a script, at a line of it if that is known.
func fault(code string, line int, format string, args ...any) *op.Error {
	message := fmt.Sprintf(format, args...)
	if line > 0 {
		message = fmt.Sprintf("line %d: %s", line, message)
	}
	return op.Errorf(code, "%s", message)
}

// Compile checks a script's syntax, the functions that it names and, if tsc is found, its types.
func (s *Sandbox) Compile(ctx context.Context, source string, library Library) (*Program, error) {
	if len(source) > MaxSourceBytes {
		return nil, op.Errorf(op.CodeTooLarge, "the script is over the limit of 256 KiB; pass its data as the input")
	}
	checker := Checker()
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", checker, library.Types, library.Objects, source))
	if program := s.cached(key); program != nil {
		return program, nil
	}
	leave, err := s.pool.enter(ctx, compiling)
	if err != nil {
		return nil, err
	}
	defer leave()
	if program := s.cached(key); program != nil { // the items of a map all come with one script
		return program, nil
	}
	program, err := s.translate(ctx, source, library)
	if err == nil && checker != "" && library.Types != "" {
		err = program.checkTypes(ctx, checker, library.Types)
	}
	if err != nil {
		return nil, err
	}
	if program.Checked == api.CheckerFailed { // it may do better next time
		return program, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.programs) >= keptPrograms || s.programs == nil {
		s.programs = map[[sha256.Size]byte]*Program{}
	}
	s.programs[key] = program
	return program, nil
}

func (s *Sandbox) cached(key [sha256.Size]byte) *Program {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.programs[key]
}

func (s *Sandbox) translate(ctx context.Context, source string, library Library) (*Program, error) {
	child, err := s.pool.take(defaultTime)
	if err != nil {
		return nil, err
	}
	defer s.pool.put(child)
	var compiled message
	err = child.exchange(ctx, message{Kind: compileMessage, Text: source}, func(m message) error {
		compiled = m
		return nil
	})
	if err != nil {
		return nil, err
	}
	child.clean = true
	if compiled.Kind == faultMessage {
		return nil, fault(api.CodeScriptInvalid, compiled.Line, "%s", compiled.Text)
	}
	return newProgram(compiled, library)
}

// Forget drops the scripts that it holds, after some text was erased.
func (s *Sandbox) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.programs = nil
	s.pool.empty()
}

// Close ends the children that are idle. The others end with their scripts.
func (s *Sandbox) Close() { s.pool.close() }

// Job is one run of a program.
type Job struct {
	Input json.RawMessage
	// CPU is how long it may compute, or zero for the default.
	CPU time.Duration
	// Nesting is how many runs it is nested in.
	Nesting int
	// Log gets the stack of a call that panics.
	Log *slog.Logger
}

// Run waits its turn, and returns a program's result as JSON. No call of the host's outlasts it.
func (s *Sandbox) Run(ctx context.Context, program *Program, job Job, host Host) (json.RawMessage, error) {
	leave, err := s.pool.enter(ctx, queue(job.Nesting))
	if err != nil {
		return nil, err
	}
	defer leave()
	child, err := s.pool.take(cmp.Or(job.CPU, defaultTime))
	if err != nil {
		return nil, err
	}
	defer s.pool.put(child)
	ctx, cancel := context.WithCancel(ctx)
	e := execution{
		program: program, host: host, log: cmp.Or(job.Log, slog.Default()),
		slots: make(chan struct{}, callsAtOnce), replies: make(chan message, maxCalls),
	}
	defer e.calls.Wait()
	defer cancel()

	// The child is sent one message at a time and says when it is idle, so it is watched only while it computes.
	next := message{Kind: runMessage, Text: program.code, Value: job.Input, Names: program.names, Objects: program.objects}
	handle := func(m message) error { return e.handle(ctx, m) }
	for {
		if err := child.exchange(ctx, next, handle); err != nil {
			return nil, err
		}
		if e.result != nil {
			child.clean = true
			return e.result, nil
		}
		select {
		case next = <-e.replies:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// execution is the parent's side of one script.
type execution struct {
	program *Program
	host    Host
	log     *slog.Logger

	calls sync.WaitGroup
	// slots bounds the calls that run at once.
	slots                   chan struct{}
	replies                 chan message
	callCount, printedBytes int
	result                  json.RawMessage
}

// handle deals with a message from the child.
func (e *execution) handle(ctx context.Context, m message) error {
	switch m.Kind {
	case logMessage:
		const perLine = 16 // so that empty lines count
		e.printedBytes += len(m.Text) + perLine
		if e.printedBytes > outputBytes {
			return fault(api.CodeScriptLimit, 0,
				"the script printed over the limit of 1 MiB; print less, and return what matters")
		}
		e.host.Log(api.LogLine{Text: m.Text, IsError: m.Failed})
	case callMessage:
		e.callCount++
		if e.callCount > maxCalls {
			return fault(api.CodeScriptLimit, e.program.lineOf(m.Stack),
				"the script passed the limit of 1,000 calls; memoryBatch makes many changes in one")
		}
		e.start(ctx, m)
	case doneMessage:
		if len(m.Value) > outputBytes {
			return fault(api.CodeScriptLimit, 0, "the result is over the limit of 1 MiB; return only what is needed")
		}
		e.result = m.Value
	case faultMessage:
		return e.program.explain(m)
	}
	return nil
}

// start makes a call once there is a slot for it.
func (e *execution) start(ctx context.Context, m message) {
	call := e.host.Call(m.Text, m.Value, e.program.lineOf(m.Stack))
	e.calls.Go(func() {
		e.slots <- struct{}{}
		defer func() { <-e.slots }()
		value, err := e.guard(ctx, call)
		if err != nil {
			failure := op.AsError(err, op.CodeInternal)
			e.replies <- message{Kind: replyMessage, ID: m.ID, Failed: true, Text: failure.Message, Code: failure.Code}
			return
		}
		e.replies <- message{Kind: replyMessage, ID: m.ID, Value: value}
	})
}

// guard makes a call, and turns its panic into an error. No caller could, since each call has its own goroutine.
func (e *execution) guard(
	ctx context.Context, call func(context.Context) (json.RawMessage, error),
) (_ json.RawMessage, err error) {
	defer op.RecoverAs(&err, e.log, "call")
	return call(ctx)
}
