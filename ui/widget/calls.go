package widget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/op"
)

// Then is the message that brings a command's outcome back to the update loop.
type Then func() tea.Cmd

// Do calls an operation off the update loop, and then with its result on it.
func Do[In, Out any](s *Shell, o op.Op[In, Out], in In, then func(Out, error) tea.Cmd) tea.Cmd {
	return DoIn(s.Context, s, o, in, then)
}

// DoIn is Do for a call that can be given up. then is not called once ctx is done.
func DoIn[In, Out any](ctx context.Context, s *Shell, o op.Op[In, Out], in In, then func(Out, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		out, err := *new(Out), errors.New(ReadOnlyRefusal)
		if !o.Changes || !s.ReadOnly {
			out, err = o.Call(ctx, s.Caller, in)
		}
		return Then(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			return then(out, err)
		})
	}
}

// Act is Do for a change whose outcome goes to the status line.
func Act[In, Out any](s *Shell, o op.Op[In, Out], in In, done string) tea.Cmd {
	return Do(s, o, in, func(_ Out, err error) tea.Cmd {
		s.Report(done, err)
		return nil
	})
}

// ActOnEach is Act for several items, in turn. One that fails does not keep the rest from theirs.
func ActOnEach[T, In, Out any](s *Shell, o op.Op[In, Out], items []T, in func(T) In, done string) tea.Cmd {
	var (
		next   func(i int) tea.Cmd
		faults []error
	)
	next = func(i int) tea.Cmd {
		if i < len(items) {
			return Do(s, o, in(items[i]), func(_ Out, err error) tea.Cmd {
				if err != nil {
					faults = append(faults, err)
				}
				return next(i + 1)
			})
		}
		if s.Report(done, cmp.Or(faults...)); len(faults) > 0 && len(items) > 1 {
			s.Report("", fmt.Errorf("%d of %d failed: %w", len(faults), len(items), faults[0]))
		}
		return nil
	}
	return next(0)
}

// After calls then on the update loop once the delay has passed.
func After(delay time.Duration, then Then) tea.Cmd {
	return tea.Tick(delay, func(time.Time) tea.Msg { return then })
}

// Reader keeps one read in flight and one waiting, so that replies arrive in
// order and a burst of changes costs two reads.
type Reader struct {
	busy bool
	next func() tea.Cmd
}

// Busy reports whether a read is in flight.
func (r *Reader) Busy() bool { return r.busy }

// Read is Do through a Reader.
func Read[In, Out any](s *Shell, r *Reader, o op.Op[In, Out], in In, then func(Out, error) tea.Cmd) tea.Cmd {
	if r.busy {
		r.next = func() tea.Cmd { return Read(s, r, o, in, then) }
		return nil
	}
	r.busy = true
	return Do(s, o, in, func(out Out, err error) tea.Cmd {
		next := r.next
		if r.busy, r.next = false, nil; next != nil {
			return tea.Batch(next(), then(out, err))
		}
		return then(out, err)
	})
}
