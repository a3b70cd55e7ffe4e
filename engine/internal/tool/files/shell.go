package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mimir/engine/internal/proc"
	"mimir/engine/internal/tool"
	"mimir/engine/op"
)

const (
	// maxVariableBytes is under what Linux lets one argument or variable have.
	maxVariableBytes = 120 << 10
	// timedOut is the exit code that the program timeout gives.
	timedOut = 124
)

// Shell is a command that a spec or the operator wrote, with its data. Its JSON is what an approval shows.
type Shell struct {
	Command    string            `json:"command"`
	Env        map[string]string `json:"env,omitempty"`
	Stdin      string            `json:"stdin,omitempty"`
	Network    bool              `json:"network,omitempty"`
	Unconfined bool              `json:"unconfined,omitempty"`
}

// Ended is how such a command ended.
type Ended struct {
	ExitCode int
	Output   string
}

// ShellTool returns the tool of a shell node, whose reply is an Ended. onOutput is given the output so far.
func (w *Workspace) ShellTool(timeout time.Duration, onOutput func(string)) tool.Tool {
	prepare := func(arguments json.RawMessage) (tool.Action, error) {
		var shell Shell
		if err := json.Unmarshal(arguments, &shell); err != nil {
			return tool.Action{}, err
		}
		_, err := w.Locate(".")
		do := func(ctx context.Context, _ op.Origin) (any, error) { return w.RunShell(ctx, shell, timeout, onOutput) }
		confinement := confinementFor(shell.Network, shell.Unconfined)
		return tool.Action{Arguments: arguments, Confinement: confinement, Do: do}, errors.Join(err, shell.check())
	}
	return tool.Tool{Name: CommandTool, Effect: tool.Changes, NeedsApproval: true, Prepare: prepare}
}

func (s Shell) check() error {
	if len(s.Command) > maxVariableBytes || strings.Contains(s.Command, "\x00") {
		return errors.New("the command is over the limit of 120 KiB, or has a NUL byte; put it in a script")
	}
	for name, value := range s.Env {
		if len(value) > maxVariableBytes || strings.Contains(value, "\x00") {
			return fmt.Errorf("the variable %s is over the limit of 120 KiB, or has a NUL byte; pass it as stdin", name)
		}
	}
	return nil
}

// RunShell runs a command to its end, without the gate.
func (w *Workspace) RunShell(
	ctx context.Context, shell Shell, timeout time.Duration, onOutput func(string),
) (Ended, error) {
	spec := proc.Spec{Command: proc.Shell(shell.Command)}
	if shell.Stdin != "" {
		spec.Stdin = strings.NewReader(shell.Stdin)
	}
	for _, name := range slices.Sorted(maps.Keys(shell.Env)) {
		spec.Env = append(spec.Env, name+"="+shell.Env[name])
	}
	j, err := w.start(spec, confinementFor(shell.Network, shell.Unconfined), onOutput)
	if err != nil {
		return Ended{}, err
	}

	exitCode, err := j.await(ctx, timeout)
	j.process.Kill()
	if errors.Is(err, errStillRunning) {
		output := strings.TrimSpace(fmt.Sprintf("%s\n[It was killed after %s.]", j.output(), timeout))
		return Ended{ExitCode: timedOut, Output: output}, nil
	}
	return Ended{ExitCode: exitCode, Output: j.output()}, err
}
