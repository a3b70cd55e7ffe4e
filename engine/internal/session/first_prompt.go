package session

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"mimir/engine/host"
	"mimir/engine/internal/session/tmux"
)

// A first prompt is typed, since any account on the machine can read a command line.

const (
	// firstPromptWait leaves the operator time to answer what a new agent asks, such as whether to trust its folder.
	firstPromptWait = 3 * time.Minute
	// steadyTime is how long a new agent must show its input box, since a dialog may replace that while it starts.
	steadyTime = time.Second
)

// emptyLineBetweenRules is the input box of an agent that has no prompt sign.
var emptyLineBetweenRules = regexp.MustCompile(`(?m)^─+\n *\n─+$`)

// typeFirstPrompt waits until the agent that was started as a process shows its input box, and gives it a prompt.
func typeFirstPrompt(ctx context.Context, agent host.Interactive, pid int, environment []string, prompt string) error {
	pane, err := awaitInputBox(ctx, agent, pid, environment)
	if err != nil {
		return err
	}
	return typePrompt(ctx, agent, pane, prompt, ctx.Err)
}

// awaitInputBox only looks at the agent's pane, and presses no key.
func awaitInputBox(ctx context.Context, agent host.Interactive, pid int, environment []string) (tmux.Pane, error) {
	startedAt := time.Now()
	lastAbsentAt := startedAt
	for time.Since(startedAt) < firstPromptWait {
		time.Sleep(keyPause)
		if err := ctx.Err(); err != nil {
			return tmux.Pane{}, err
		}
		pane, isFound := tmux.PaneOf(ctx, pid, environment)
		if !isFound {
			return pane, errors.New("it has exited; run it in a terminal to see why")
		}
		pane = pane.OfInnermostProcess()
		screen, err := pane.Screen(ctx)
		if err != nil {
			return pane, err
		}
		if !showsInputBox(agent, screen) || pane.CheckTyping() != nil {
			lastAbsentAt = time.Now()
		}
		if time.Since(lastAbsentAt) > steadyTime {
			return pane, nil
		}
	}
	return tmux.Pane{}, fmt.Errorf("it showed no input box for %.0f minutes; go there and see what it asks",
		firstPromptWait.Minutes())
}

func showsInputBox(agent host.Interactive, screen string) bool {
	if early, hasEarlyInput := agent.(host.EarlyInput); hasEarlyInput && !early.HasStarted(screen) {
		return false
	}
	if agent.PromptSigns() == "" {
		return emptyLineBetweenRules.MatchString(screen)
	}
	return inputBoxWith(agent.PromptSigns(), `.*`).MatchString(screen)
}
