package session

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/session/tmux"
	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	// maxFirstPromptBytes keeps the command that an operator with no tmux is told to run short enough to paste.
	maxFirstPromptBytes = 8 << 10
	// shutdownTime is how far apart the sessions that one shutdown or crash cut off may have ended.
	shutdownTime = 2 * time.Minute
	maxCutOff    = 200
)

// inFolder returns what to type in a shell to run a command in a folder.
func inFolder(folder string, command []string) string {
	return textual.CommandLine([]string{"cd", folder}) + " && " + textual.CommandLine(command)
}

// Startable lists the agents that are on the caller's PATH.
func Startable(from op.Origin) api.Startable {
	startable := api.Startable{Agents: []string{}, Folder: from.Folder}
	for _, agent := range all.Hosts[host.Interactive]() {
		if _, isInstalled := proc.FindProgram(agent.StartCommand("")[0], from.Environment); isInstalled {
			startable.Agents = append(startable.Agents, agent.Name())
		}
	}
	return startable
}

// Start starts a coding agent in a new tmux window, in a new worktree if one is named. With a prompt, it returns once
// the agent has that.
func Start(ctx context.Context, from op.Origin, in api.NewAgent) (api.Done, error) {
	agent, err := agentCalled(in.Agent)
	if err != nil {
		return api.Done{}, err
	}
	prompt, err := checkedFirstPrompt(in.Prompt)
	if err != nil {
		return api.Done{}, err
	}
	started, err := launch(ctx, from, agent, in, agent.StartCommand(""), agent.StartCommand(prompt))
	if err != nil || prompt == "" {
		return started.done, err
	}
	if err := typeFirstPrompt(ctx, agent, started.pid, from.Environment, prompt); err != nil {
		return api.Done{}, op.Errorf(api.CodeWrongActivity, "%s It did not get the prompt: %v", started.done.Message, err)
	}
	return started.done, nil
}

// launched is an agent that was started in a window.
type launched struct {
	pid  int
	done api.Done
}

// launch runs an agent's command where a request says. With no tmux, its error says to run byHand.
func launch(
	ctx context.Context, from op.Origin, agent host.Interactive, in api.NewAgent, command, byHand []string,
) (launched, error) {
	folder := textual.Path(cmp.Or(in.Folder, from.Folder))
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(from.Folder, folder)
	}
	if err := checkFolder(folder); err != nil {
		return launched{}, err
	}
	if in.Worktree == "" {
		server, err := serverFor(ctx, from, command[0], inFolder(folder, byHand))
		if err != nil {
			return launched{}, err
		}
		return openWindow(ctx, server, agent.Title(), agent.Name(), folder, command)
	}

	checkout := repository.Find(folder)
	if checkout.GitDir == "" {
		return launched{}, op.Errorf(op.CodeInvalidParams, "%s is in no git repository, so it can have no worktree", folder)
	}
	if err := checkout.CheckBranchName(ctx, in.Worktree); err != nil {
		return launched{}, op.AsError(err, op.CodeInvalidParams)
	}
	worktree := checkout.WorktreePath(in.Worktree)
	shellLine := inFolder(folder, checkout.WorktreeCommand(in.Worktree)) + " && " + inFolder(worktree, byHand)
	server, err := serverFor(ctx, from, command[0], shellLine) // before there is a worktree to leave behind
	if err != nil {
		return launched{}, err
	}
	if err := checkout.AddWorktree(ctx, in.Worktree, from.Environment); err != nil {
		return launched{}, op.Errorf(op.CodeInvalidParams, "no worktree was made: %v", err)
	}
	return openWindow(ctx, server, agent.Title(), in.Worktree, worktree, command)
}

func agentCalled(name string) (host.Interactive, error) {
	agent, isKnown := all.CalledBy(name)
	if !isKnown {
		return nil, op.Errorf(op.CodeInvalidParams, "Mimir cannot start %.60q; it can start %s",
			name, strings.Join(all.InteractiveNames(), ", "))
	}
	return agent, nil
}

func checkedFirstPrompt(text string) (string, error) {
	prompt, err := checkedPrompt(text)
	if err != nil {
		return "", err
	}
	if len(prompt) > maxFirstPromptBytes {
		return "", op.Errorf(op.CodeTooLarge, "a first prompt is limited to 8 KiB; put the rest in a file, and name that")
	}
	return prompt, checkTypable(prompt)
}

func checkFolder(folder string) error {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || !filepath.IsAbs(folder) {
		return op.Errorf(op.CodeInvalidParams, "the folder %.200q is not there", folder)
	}
	return nil
}

// serverFor returns the tmux server in which to run a program. With none, its error says what to run by hand.
func serverFor(ctx context.Context, from op.Origin, program, byHand string) (tmux.Server, error) {
	server, isFound := tmux.For(ctx, from.Environment)
	if !isFound {
		return server, op.Errorf(api.CodeNoTmux, "tmux is not running; in another terminal, run: %s", byHand)
	}
	if _, isInstalled := proc.FindProgram(program, from.Environment); !isInstalled {
		return server, op.Errorf(op.CodeInvalidParams, "%s is not on the PATH; install it first", program)
	}
	return server, nil
}

func openWindow(
	ctx context.Context, server tmux.Server, title, name, folder string, command []string,
) (launched, error) {
	window, pid, err := server.OpenWindow(ctx, name, folder, command)
	done := api.Done{Message: fmt.Sprintf("Started %s in %s, in tmux window %s.", title, folder, window)}
	return launched{pid: pid, done: done}, err
}

// Reopen continues a session that has ended, in a new tmux window.
func (b *Board) Reopen(ctx context.Context, from op.Origin, ref api.Ref) (api.Done, error) {
	s, err := b.Find(ctx, from, ref.ID)
	switch {
	case err != nil:
		return api.Done{}, err
	case s.Reopen == nil:
		return api.Done{}, op.Errorf(op.CodeInvalidParams,
			"its agent cannot reopen a session; give `mimir-tui sessions recover %s` to a new one", s.ID)
	case s.Activity != api.ActivityEnded && s.ProcessStart != "":
		return api.Done{}, op.Errorf(api.CodeWrongActivity, "that session is still running; go to it instead")
	}
	folder := textual.Path(s.Directory)
	if checkFolder(folder) != nil {
		return api.Done{}, op.Errorf(op.CodeInvalidParams,
			"its folder %.200q is not there; give its brief to a new session", folder)
	}

	server, err := serverFor(ctx, from, s.Reopen[0], inFolder(folder, s.Reopen))
	if err != nil {
		return api.Done{}, err
	}
	window, pid, err := server.OpenWindow(ctx, s.Reopen[0], folder, s.Reopen)
	if err != nil {
		return api.Done{}, err
	}
	// Some agents report nothing until their next prompt. The session is live meanwhile, and is not reopened twice.
	started := api.AgentEvent{Kind: api.EventStart, Agent: s.Agent, Session: s.ID, Process: api.Process{PID: pid}}
	err = b.Record(ctx, op.Origin{Folder: folder}, started)
	return api.Done{Message: fmt.Sprintf("Reopened %s in tmux window %s.", cmp.Or(s.Title, s.ID), window)}, err
}

// CutOff lists the sessions that were live when the machine last went down. If there are none, it lists those that the
// latest crash ended, such as one of tmux.
func (b *Board) CutOff(ctx context.Context) ([]api.Session, error) {
	watched, err := b.Store.WatchedSessions(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range watched { // with no Mimir running, nothing has noticed yet
		if s.ProcessStart != "" && !proc.IsRunning(s.PID, s.ProcessStart) {
			if err := b.observe(ctx, s, api.EventLost, "", s.HeardAt); err != nil {
				return nil, err
			}
		}
	}
	ended, err := b.Store.CutOffSessions(ctx, maxCutOff)
	if err != nil {
		return nil, err
	}
	sessions, err := b.Memory.Describe(ctx, lastCutOff(ended, proc.BootID()))
	return slices.DeleteFunc(sessions, func(s api.Session) bool { return s.Reopen == nil }), err
}

// lastCutOff picks the sessions of one shutdown or crash from some that ended uncleanly, the last to end first.
func lastCutOff(ended []store.Session, thisBoot string) []store.Session {
	if len(ended) == 0 {
		return nil
	}
	isOfEarlierBoot := func(s store.Session) bool { return proc.BootOf(s.ProcessStart) != thisBoot }
	last := ended[max(slices.IndexFunc(ended, isOfEarlierBoot), 0)]
	return slices.DeleteFunc(slices.Clone(ended), func(s store.Session) bool {
		endedWithIt := s.Cause == api.EventLost || last.ChangedAt.Sub(s.ChangedAt) < shutdownTime
		return proc.BootOf(s.ProcessStart) != proc.BootOf(last.ProcessStart) || !endedWithIt
	})
}
