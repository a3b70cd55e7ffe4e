package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	longestCommand = 300 * time.Second
	mostOutput     = 10 << 20
	// firstMoment is how long a background command is listened to, which catches one that fails at once.
	firstMoment = time.Second
)

// InBackground starts the result of a command that was left running.
const InBackground = "It is running in the background."

// tethered runs $1 beside a watcher that kills their process group once Mimir's
// end of a pipe closes, as it does even when Mimir is killed.
const tethered = `(read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec sh -c "$1" 3<&-`

type command struct {
	Command    string `json:"command"`
	Background bool   `json:"is_background,omitempty" jsonschema:"Return at once. It is ended when you answer."`
}

func (w *Workspace) run(in *command) (Action, error) {
	if strings.TrimSpace(in.Command) == "" {
		return Action{}, errors.New("the command is empty")
	}
	here, err := w.Locate(".")
	return Action{Do: func(ctx context.Context) (string, error) {
		j, err := startJob(in.Command, here.Path(), w.Environment)
		if err != nil {
			return "", err
		}
		if in.Background {
			w.background = append(w.background, j)
			return j.await(ctx, firstMoment, nil)
		}
		defer j.kill()
		return j.await(ctx, longestCommand, errors.New("it was killed after 300 seconds; for a server, set is_background"))
	}}, err
}

// Close kills what runs in the background.
func (w *Workspace) Close() {
	for _, j := range w.background {
		j.kill()
	}
}

// job is a command with all that it starts.
type job struct {
	process *exec.Cmd
	tether  *os.File
	ended   chan struct{}
	flooded chan struct{}

	mu         sync.Mutex
	head, tail []byte
	written    int
}

func startJob(command, folder string, environment []string) (*job, error) {
	watched, tether, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	p := exec.Command("sh", "-c", tethered, "sh", command) //nolint:gosec,noctx // the operator allowed it, and kill ends its whole group
	j := &job{process: p, tether: tether, ended: make(chan struct{}), flooded: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.ExtraFiles = folder, environment, j, j, []*os.File{watched}
	// A session of its own also keeps it from the console's terminal.
	p.SysProcAttr, p.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 200*time.Millisecond
	if err := p.Start(); err != nil {
		return nil, errors.Join(err, tether.Close())
	}
	go func() {
		_ = p.Wait() // its state says how it ended
		close(j.ended)
	}()
	return j, nil
}

// Write keeps the start and the end of the output.
func (j *job) Write(output []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	room := min(ShownBytes/2-len(j.head), len(output))
	j.head, j.tail = append(j.head, output[:room]...), append(j.tail, output[room:]...)
	j.tail = j.tail[max(len(j.tail)-ShownBytes/2, 0):]
	if j.written <= mostOutput && j.written+len(output) > mostOutput {
		close(j.flooded)
	}
	j.written += len(output)
	return len(output), nil
}

func (j *job) output() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	gap := ""
	if lost := j.written - len(j.head) - len(j.tail); lost > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", lost)
	}
	return strings.TrimRight(strings.ToValidUTF8(string(j.head)+gap+string(j.tail), "?"), "\n")
}

// await returns the output, with late as its error if the job outlasts the wait.
func (j *job) await(ctx context.Context, wait time.Duration, late error) (string, error) {
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-j.flooded:
		j.kill()
		return j.output(), errors.New("it was killed after 10 MiB of output")
	case <-time.After(wait):
		if late == nil {
			return strings.TrimSpace(InBackground + "\n" + j.output()), nil
		}
		return j.output(), late
	case <-j.ended:
	}
	if state := j.process.ProcessState; !state.Success() {
		return j.output(), errors.New(state.String())
	}
	return cmp.Or(j.output(), "It succeeded, and printed nothing."), nil
}

// kill signals once, since the group's number is free again afterwards.
func (j *job) kill() {
	if j.tether != nil {
		_ = syscall.Kill(-j.process.Process.Pid, syscall.SIGKILL) // the watcher keeps the group alive until now
		_ = j.tether.Close()
		j.tether = nil
	}
	<-j.ended
}
