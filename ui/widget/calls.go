package widget

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/op"
)

// Then is the message that brings a command's outcome back to the update loop.
type Then func() tea.Cmd

// Do calls an operation off the update loop. Then, on the update loop, it calls then with the result.
func Do[In, Out any](s *Shell, o op.Op[In, Out], in In, then func(Out, error) tea.Cmd) tea.Cmd {
	return DoIn(s.Context, s, o, in, then)
}

// DoIn is Do for a call that can be cancelled. It does not call then once ctx is done.
func DoIn[In, Out any](ctx context.Context, s *Shell, o op.Op[In, Out], in In, then func(Out, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		out, err := callUnlessReadOnly(ctx, s, o, in)
		return Then(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			return then(out, err)
		})
	}
}

func callUnlessReadOnly[In, Out any](ctx context.Context, s *Shell, o op.Op[In, Out], in In) (Out, error) {
	if o.Changes && s.ReadOnly {
		var none Out
		return none, errors.New(ReadOnlyRefusal)
	}
	return o.Call(ctx, s.Caller, in)
}

// Background does slow work off the update loop. Then, on the update loop, it calls then with the result.
func Background[T any](work func() T, then func(T) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result := work()
		return Then(func() tea.Cmd { return then(result) })
	}
}

// Exec gives the terminal to a program. When the program has exited, it calls then on the update loop.
func Exec(command *exec.Cmd, then func(error) tea.Cmd) tea.Cmd {
	return tea.ExecProcess(command, func(err error) tea.Msg {
		return Then(func() tea.Cmd { return then(err) })
	})
}

// Act is Do for a change whose outcome goes to the status line.
func Act[In, Out any](s *Shell, o op.Op[In, Out], in In, done string) tea.Cmd {
	return Do(s, o, in, func(_ Out, err error) tea.Cmd {
		s.Report(done, err)
		return nil
	})
}

// ActOnEach is Act for several items, one after another. A failure does not stop the items that follow it.
func ActOnEach[T, In, Out any](s *Shell, o op.Op[In, Out], items []T, input func(T) In, done string) tea.Cmd {
	var failures []error
	var actFrom func(i int) tea.Cmd
	actFrom = func(i int) tea.Cmd {
		if i == len(items) {
			s.Report(done, summarizeFailures(failures, len(items)))
			return nil
		}
		return Do(s, o, input(items[i]), func(_ Out, err error) tea.Cmd {
			if err != nil {
				failures = append(failures, err)
			}
			return actFrom(i + 1)
		})
	}
	return actFrom(0)
}

func summarizeFailures(failures []error, attempts int) error {
	switch {
	case len(failures) == 0:
		return nil
	case attempts == 1:
		return failures[0]
	}
	return fmt.Errorf("%d of %d failed: %w", len(failures), attempts, failures[0])
}

// After calls then on the update loop once the delay has passed.
func After(delay time.Duration, then Then) tea.Cmd {
	return tea.Tick(delay, func(time.Time) tea.Msg { return then })
}

// Reader keeps at most one read in flight and one read waiting. A newer read replaces the waiting read.
// So replies arrive in order, and a burst of changes costs two reads.
type Reader struct {
	busy    bool
	waiting func() tea.Cmd
}

// Busy reports whether a read is in flight.
func (r *Reader) Busy() bool { return r.busy }

// Read is Do through a Reader.
func Read[In, Out any](s *Shell, r *Reader, o op.Op[In, Out], in In, then func(Out, error) tea.Cmd) tea.Cmd {
	if r.busy {
		r.waiting = func() tea.Cmd { return Read(s, r, o, in, then) }
		return nil
	}
	r.busy = true
	return Do(s, o, in, func(out Out, err error) tea.Cmd {
		waiting := r.waiting
		r.busy = false
		r.waiting = nil
		if waiting == nil {
			return then(out, err)
		}
		return tea.Batch(waiting(), then(out, err))
	})
}
