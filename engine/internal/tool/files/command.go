package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"mimir/engine/internal/proc"
)

const (
	longestCommand = 300 * time.Second
	mostOutput     = 10 << 20
	// firstMoment is how long a background command is listened to, which catches one that fails at once.
	firstMoment = time.Second
)

// InBackground starts the result of a command that was left running.
const InBackground = "It is running in the background."

type command struct {
	Command    string `json:"command"`
	Background bool   `json:"is_background,omitempty" jsonschema:"Return at once. It is ended when you answer."`
}

func (w *Workspace) run(in *command) (action, error) {
	if strings.TrimSpace(in.Command) == "" {
		return action{}, errors.New("the command is empty")
	}
	here, err := w.Locate(".")
	return action{Do: func(ctx context.Context) (string, error) {
		j, err := startJob(in.Command, here.Path(), w.Environment())
		if err != nil {
			return "", err
		}
		if in.Background {
			w.background = append(w.background, j)
			return j.await(ctx, firstMoment, nil)
		}
		defer j.process.Kill()
		return j.await(ctx, longestCommand, errors.New("it was killed after 300 seconds; for a server, set is_background"))
	}}, err
}

// Close kills what runs in the background.
func (w *Workspace) Close() {
	for _, j := range w.background {
		j.process.Kill()
	}
}

// job is a command with all that it starts.
type job struct {
	process *proc.Process
	flooded chan struct{}

	mu         sync.Mutex
	head, tail []byte
	written    int
}

func startJob(command, folder string, environment []string) (*job, error) {
	j := &job{flooded: make(chan struct{})}
	process, err := proc.Start(proc.Spec{
		Command: proc.Shell(command), Dir: folder, Env: environment, Stdout: j, Stderr: j, Detached: true, Tethered: true,
	})
	j.process = process
	return j, err
}

// Write keeps the start and the end of the output.
func (j *job) Write(output []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	room := min(ShownBytes/2-len(j.head), len(output))
	j.head = append(j.head, output[:room]...)
	j.tail = append(j.tail, output[room:]...)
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
		j.process.Kill()
		return j.output(), errors.New("it was killed after 10 MiB of output")
	case <-time.After(wait):
		if late == nil {
			return strings.TrimSpace(InBackground + "\n" + j.output()), nil
		}
		return j.output(), late
	case <-j.process.Exited():
	}
	if err := j.process.Wait(); err != nil {
		return j.output(), err
	}
	return cmp.Or(j.output(), "It succeeded, and printed nothing."), nil
}
