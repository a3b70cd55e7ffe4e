package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// ShellResult is what a shell node leaves in the state. Its JSON is a stored format.
type ShellResult struct {
	ExitCode int    `json:"exit_code"`
	Passed   bool   `json:"passed"`
	Output   string `json:"output"`
}

// RunShell runs a shell node, whose command and placeholders are filled in.
func (r Runner) RunShell(ctx context.Context, s *run.Step, config graph.Shell) (result ShellResult, _ error) {
	err := r.atSite(ctx, s, func(here site) (_ *int, err error) {
		if err := here.requireResolved(); err != nil {
			return nil, err
		}
		if result, err = here.runShell(ctx, config); err != nil {
			return nil, err
		}
		return &result.ExitCode, nil
	})
	if err == nil && config.MustPass && !result.Passed {
		err = op.Errorf(api.CodeNodeFailed, "the command exited with code %d: %s",
			result.ExitCode, textual.ShortenMiddle(result.Output, 2000))
	}
	return result, err
}

func (h site) runShell(ctx context.Context, config graph.Shell) (result ShellResult, _ error) {
	arguments := jsonval.Encode(files.Shell{
		Command: config.Command, Env: config.Env, Stdin: config.Stdin, Network: config.Network, Unconfined: config.Unconfined,
	})
	part := run.Part{
		Key:  fmt.Sprint("command", h.step.FailedAttempts()+1), // a retry runs the command again
		Name: "command", Kind: api.PartTool, Prompt: api.Display(arguments), Note: textual.Shorten(config.Command, 160),
	}
	outcome, err := h.step.Part(ctx, part, func() (run.Outcome, error) {
		ended, err := h.callShell(ctx, config, arguments)
		exitCode := json.Number(fmt.Sprint(ended.ExitCode))
		outcome := run.Outcome{Text: ended.Output, Value: exitCode, Failed: ended.ExitCode != 0}
		if outcome.Failed {
			outcome.Note = fmt.Sprintf("exit code %d: %s", ended.ExitCode, part.Note)
		}
		return outcome, err
	})
	if err != nil {
		return result, err
	}
	result = ShellResult{Passed: !outcome.Failed, Output: outcome.Text}
	return result, json.Unmarshal(jsonval.Encode(outcome.Value), &result.ExitCode)
}

// callShell sends the command through the gate.
func (h site) callShell(ctx context.Context, config graph.Shell, arguments json.RawMessage) (files.Ended, error) {
	space := h.newWorkspace()
	defer space.Close()
	shellTool := space.ShellTool(config.Timeout, func(output string) {
		h.step.Observe(api.StepRunning, output, "", "", api.Usage{})
	})

	who := asker{site: h, name: h.step.Path(), makesOneCall: true}
	result, err := tool.Call(ctx, h.fileCaller(who), shellTool, arguments)
	ended, _ := result.Reply.(files.Ended)
	switch {
	case err != nil:
		return ended, err
	case result.IsDryRun:
		return files.Ended{Output: "[dry run] It was not run."}, nil
	case result.WasDenied:
		return ended, op.Errorf(api.CodeRejected, "%v", result.Failure)
	case result.Failure != nil:
		return ended, op.AsError(result.Failure, api.CodeNodeFailed)
	}
	return ended, nil
}
