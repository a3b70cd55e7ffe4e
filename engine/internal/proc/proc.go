// Package proc is the launcher: it starts, watches and ends the engine's child processes. Each child leads a process
// group of its own, so that ending the child also ends whatever it started.
package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// outputDelay is how long the output of a process that has exited is still read. Its children may hold the pipe open.
const outputDelay = 200 * time.Millisecond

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
	// Tethered ends the child's group when Mimir dies, even if Mimir is killed.
	Tethered bool
}

// Shell returns the command that runs a command line with sh.
func Shell(line string) []string { return []string{"sh", "-c", line} }

// tetherScript runs its arguments beside a watcher. The watcher kills their process group once Mimir's end of a pipe
// closes.
const tetherScript = `(read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-`

// Process is a child that was started. Call Kill when done with it, unless it is untethered and has exited.
type Process struct {
	command *exec.Cmd
	// tether is Mimir's end of the watcher's pipe, or nil.
	tether *os.File
	exited chan struct{}
	err    error // how it exited, once exited is closed
	// signalOnce guards the one signal, since the group's number is free for reuse afterwards.
	signalOnce sync.Once
}

// Start starts a child and returns at once.
func Start(spec Spec) (*Process, error) {
	words := spec.Command
	if spec.Tethered {
		words = append(Shell(tetherScript), "sh")
		words = append(words, spec.Command...)
	}
	command := exec.Command(words[0], words[1:]...) //nolint:gosec,noctx // the caller chose it, and Kill ends it
	command.Dir = spec.Dir
	command.Env = append([]string{}, spec.Env...) // nil would stand for Mimir's own
	command.Stdin = spec.Stdin
	command.Stdout = spec.Stdout
	command.Stderr = spec.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: spec.Detached, Setpgid: !spec.Detached}
	command.WaitDelay = outputDelay
	process := &Process{command: command, exited: make(chan struct{})}

	if spec.Tethered {
		watched, tether, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer watched.Close()
		command.ExtraFiles = []*os.File{watched}
		process.tether = tether
	}
	if err := command.Start(); err != nil {
		process.closeTether()
		return nil, err
	}
	go process.reap()
	return process, nil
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

// Kill ends the process with its whole group, and returns once it has exited. It may be called again.
func (p *Process) Kill() {
	p.signalOnce.Do(func() {
		if p.groupIsAlive() {
			_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // it may have exited just now
		}
		p.closeTether()
	})
	<-p.exited
}

// groupIsAlive is always true of a tethered process, whose watcher outlives it.
func (p *Process) groupIsAlive() bool {
	select {
	case <-p.exited:
		return p.tether != nil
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
