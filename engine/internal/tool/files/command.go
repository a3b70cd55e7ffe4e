package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/proc/scratch"
)

const (
	longestCommand = 300 * time.Second
	// firstMoment is how long a background command is listened to, which catches one that fails at once.
	firstMoment = time.Second
)

// InBackground starts the result of a command that was left running.
const InBackground = "It is running in the background."

const commandDescription = "Run a command with sh in the working folder, for up to 300 seconds and with no input. " +
	"It is confined: it has no network, and can write only in that folder and in $TMPDIR, but not in .git."

type commandArguments struct {
	Command    string `json:"command"`
	Background bool   `json:"is_background,omitempty" jsonschema:"Return at once. It is ended when you answer. Another command can reach a server only if both ask for the network."`
	Network    bool   `json:"network,omitempty" jsonschema:"Ask for the network, as to install packages."`
	Unconfined bool   `json:"unconfined,omitempty" jsonschema:"Ask for no confinement, as to commit."`
}

func (w *Workspace) run(in *commandArguments) (action, error) {
	if strings.TrimSpace(in.Command) == "" {
		return action{}, errors.New("the command is empty")
	}
	confinement := confinementFor(in.Network, in.Unconfined)
	_, err := w.Locate(".")
	return action{Confinement: confinement, Do: func(ctx context.Context) (string, error) {
		j, err := w.start(proc.Spec{Command: proc.Shell(in.Command), Lingers: in.Background}, confinement, nil)
		if err != nil {
			return "", err
		}
		if in.Background {
			w.background = append(w.background, j)
			return awaitInBackground(ctx, j)
		}
		defer j.process.Kill()
		exitCode, err := j.await(ctx, longestCommand)
		if errors.Is(err, errStillRunning) {
			err = errors.New("it was killed after 300 seconds; for a server, set is_background")
		}
		return resultOf(j, exitCode, err)
	}}, err
}

func awaitInBackground(ctx context.Context, j *job) (string, error) {
	exitCode, err := j.await(ctx, firstMoment)
	if errors.Is(err, errStillRunning) {
		return strings.TrimSpace(InBackground + "\n" + j.output()), nil
	}
	return resultOf(j, exitCode, err)
}

func resultOf(j *job, exitCode int, err error) (string, error) {
	switch {
	case err != nil:
		return j.output(), err
	case exitCode != 0:
		return j.output(), fmt.Errorf("exit status %d", exitCode)
	}
	return cmp.Or(j.output(), "It succeeded, and printed nothing."), nil
}

// start starts a command in the working folder. The spec's Env is added to the workspace's own.
func (w *Workspace) start(spec proc.Spec, confinement api.Confinement, onOutput func(string)) (_ *job, err error) {
	if w.temporary == nil {
		if w.temporary, err = scratch.New(os.TempDir(), "mimir-command-"); err != nil {
			return nil, err
		}
	}
	environment := w.Environment()
	if confinement != api.NotConfined {
		spec.Confinement = w.confinement(environment, confinement == api.ConfinedWithNetwork)
		environment = append(environment, "TMPDIR="+w.temporary.Path)
	}

	j := &job{flooded: make(chan struct{}), onOutput: onOutput}
	spec.Env = append(environment, spec.Env...)
	spec.Dir = w.Open[0]
	spec.Stdout = j
	spec.Stderr = j
	spec.Detached = true
	spec.Supervised = true
	j.process, err = proc.Start(spec)
	return j, err
}

// Close kills what runs in the background, and removes the commands' temporary folder.
func (w *Workspace) Close() {
	for _, j := range w.background {
		j.process.Kill()
	}
	if w.temporary != nil {
		_ = w.temporary.Close() // the next one sweeps up what is left
	}
}
