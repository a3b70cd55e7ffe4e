// Package proc is the launcher: it starts, watches and ends the engine's child processes. Each child leads a process
// group of its own, so that ending the child also ends whatever it started.
package proc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"mimir/engine/internal/proc/confine"
)

const (
	// outputDelay is how long the output of a process that has exited is still read. Its children may hold the pipe open.
	outputDelay = 200 * time.Millisecond
	// endingTime is how long a supervisor is given to end its command.
	endingTime = 5 * time.Second
)

// Spec says what to start, and in what surroundings.
type Spec struct {
	// Command is the program and its arguments.
	Command []string
	Dir     string
	// Env is the child's whole environment. Nothing of Mimir's own is added, since that holds keys.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Detached gives the child a session of its own, which keeps it from the console's terminal.
	Detached bool
	// Supervised ends all that the child started when it exits, and when Mimir dies, even if Mimir is killed.
	Supervised bool
	// Lingers lets what a supervised child started run on after it. The process then exits once all of that has.
	Lingers bool
	// Confinement, unless it is nil, limits what the child can reach. It is then supervised too.
	Confinement *Confinement
}

// Shell returns the command that runs a command line with sh.
func Shell(line string) []string { return []string{"sh", "-c", line} }

// Process is a child that was started. Call Kill when done with it, unless it is not supervised and has exited.
type Process struct {
	command *exec.Cmd
	// tether is Mimir's end of the supervisor's pipe, or nil.
	tether *os.File
	exited chan struct{}
	err    error // how it exited, once exited is closed
	// signalOnce guards the one signal, since the group's number is free for reuse afterwards.
	signalOnce sync.Once
}

// Start starts a child and returns at once.
func Start(spec Spec) (*Process, error) {
	command := exec.Command(spec.Command[0], spec.Command[1:]...) //nolint:gosec,noctx // the caller chose it
	command.Dir = spec.Dir
	command.Env = append([]string{}, spec.Env...) // nil would stand for Mimir's own
	command.Stdin = spec.Stdin
	command.Stdout = spec.Stdout
	command.Stderr = spec.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: spec.Detached, Setpgid: !spec.Detached}
	command.WaitDelay = outputDelay
	process := &Process{command: command, exited: make(chan struct{})}

	if spec.Supervised || spec.Confinement != nil {
		watched, tether, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer watched.Close()
		process.tether = tether
		superviseBy(watched, command, spec)
	}
	if err := command.Start(); err != nil {
		process.closeTether()
		return nil, err
	}
	go process.reap()
	return process, nil
}

// superviseBy turns a command into that of its supervisor, which looks for the program on the child's own PATH.
func superviseBy(tether *os.File, command *exec.Cmd, spec Spec) {
	given := orders{Lingers: spec.Lingers}
	if spec.Confinement != nil {
		given.Policy = &spec.Confinement.Policy
		given.Means = spec.Confinement.Means
	}
	if given.Means.Namespaces {
		confine.AddNamespaces(command.SysProcAttr, *given.Policy)
	}
	encoded, _ := json.Marshal(given) // it has only strings, numbers and booleans
	command.Path, command.Err = ownProgram()
	command.Args = append([]string{"mimir-supervisor"}, spec.Command...)
	command.Env = append(command.Env, ordersVariable+"="+string(encoded))
	command.ExtraFiles = []*os.File{tether}
}

func (p *Process) reap() {
	defer close(p.exited)
	if err := p.command.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		p.err = err
	}
}

// PID returns the id of the process, which is also that of its group.
func (p *Process) PID() int { return p.command.Process.Pid }

// Exited is closed once the process has exited. What it started may still run.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns once the process has exited, with an error unless it succeeded.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// ExitCode returns the code of a process that has exited. It is -1 if a signal ended the process.
func (p *Process) ExitCode() int { return p.command.ProcessState.ExitCode() }

// Kill ends the process with its whole group, and returns once it has exited. It may be called again.
func (p *Process) Kill() {
	p.signalOnce.Do(func() {
		if p.tether != nil {
			p.closeTether()
			p.awaitExit(endingTime)
		}
		if p.groupMayBeAlive() {
			_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // it may have exited just now
		}
	})
	<-p.exited
}

func (p *Process) awaitExit(patience time.Duration) {
	select {
	case <-p.exited:
	case <-time.After(patience):
	}
}

// groupMayBeAlive is false once the process has exited, unless it was a supervisor that may have left some of its
// group.
func (p *Process) groupMayBeAlive() bool {
	select {
	case <-p.exited:
		wasKilled := p.ExitCode() < 0
		return p.tether != nil && (wasKilled || runtime.GOOS != "linux")
	default:
		return true
	}
}

func (p *Process) closeTether() {
	if p.tether != nil {
		_ = p.tether.Close() // nothing was written to it
	}
}

// Run starts a child and waits for it. It kills the child's group when ctx is done.
func Run(ctx context.Context, spec Spec) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	process, err := Start(spec)
	if err != nil {
		return err
	}
	defer process.Kill()
	select {
	case <-process.Exited():
		return process.Wait()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Output is Run that returns what the child printed, also if it failed.
func Output(ctx context.Context, spec Spec) (string, error) {
	var output bytes.Buffer
	spec.Stdout = &output
	err := Run(ctx, spec)
	return output.String(), err
}

// HasEnded reports whether there is no longer a process with this id.
func HasEnded(pid int) bool { return pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
