package files

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"mimir/engine/internal/proc"
)

const mostOutput = 10 << 20

var errStillRunning = errors.New("it is still running")

// job is a command with all that it starts.
type job struct {
	process *proc.Process
	flooded chan struct{}
	// onOutput, unless it is nil, is given the output so far whenever that grows.
	onOutput func(string)

	mu         sync.Mutex
	head, tail []byte
	written    int
}

// Write keeps the start and the end of the output.
func (j *job) Write(output []byte) (int, error) {
	j.keep(output)
	if j.onOutput != nil {
		j.onOutput(j.output())
	}
	return len(output), nil
}

func (j *job) keep(output []byte) {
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

// await returns the job's exit code, or errStillRunning if the job outlasts the wait.
func (j *job) await(ctx context.Context, wait time.Duration) (exitCode int, _ error) {
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case <-j.flooded:
		j.process.Kill()
		return 0, errors.New("it was killed after 10 MiB of output")
	case <-time.After(wait):
		return 0, errStillRunning
	case <-j.process.Exited():
		return j.process.ExitCode(), nil
	}
}
