package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/op"
	"mimir/mcp"
)

// These bound how long a host waits for a Mimir that does not answer. The longer one leaves time to start it.
const (
	hookCallTimeout = 5 * time.Second
	eventTimeout    = 800 * time.Millisecond // Codex ends some hooks after a second
)

func hookCommand() *cobra.Command {
	command := group("hook", "Answer an agent's hook, whose JSON is on stdin; setup installs these")
	for _, agent := range all.Hosts[host.Hooked]() {
		command.AddCommand(hostHookCommand(agent))
	}
	return command
}

func hostHookCommand(agent host.Hooked) *cobra.Command {
	hook := agent.Hook()
	command := &cobra.Command{Use: agent.Name(), Short: hook.Summary}
	if hook.MustSucceed {
		command.FParseErrWhitelist.UnknownFlags = true
	} else {
		command.Args = cobra.NoArgs
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if os.Getenv(host.StepVariable) != "" {
			_, _ = io.Copy(io.Discard, os.Stdin) // a host may take a closed pipe for a failure
			return nil
		}
		mimir := hookClient{command: command, hostName: agent.Name()}
		err := hook.Answer(command.Context(), os.Stdin, os.Stdout, mimir)
		if err != nil && hook.MustSucceed {
			warn(err.Error())
			return nil
		}
		return err
	}
	return command
}

// hookClient is the host.Mimir of a hook command. It passes the hook's requests to the owner of the data folder.
type hookClient struct {
	command  *cobra.Command
	hostName string
}

func (c hookClient) dataFolder(workingFolder string) (owner.Folder, error) {
	folder, err := folderOf(c.command, c.hostName)
	folder.Notify = func(string) {}
	folder.Hello.Folder = cmp.Or(workingFolder, folder.Hello.Folder)
	folder.Hello.Toolsets = []string{api.ToolsetHooks}
	folder.Hello.PIDs = []int{os.Getpid(), os.Getppid()}
	folder.Hello.Brief = true
	return folder, err
}

// AskPermission implements host.Mimir. It starts no owner, since nobody would be there to decide.
func (c hookClient) AskPermission(
	ctx context.Context, workingFolder string, request api.Permission,
) (api.Ruling, error) {
	folder, err := c.dataFolder(workingFolder)
	if err != nil {
		return api.Ruling{}, err
	}
	client := mcp.NewClient(folder.DialRunning(op.Agent))
	defer client.Close()

	for {
		callCtx, cancel := context.WithTimeout(ctx, hookCallTimeout)
		ruling, err := api.RequestPermission.Call(callCtx, client, request)
		cancel()
		if op.HasCode(err, op.CodeUnavailable) {
			return api.Ruling{Outcome: api.AskThere}, nil
		}
		if err != nil || ruling.Outcome != api.Undecided {
			return ruling, err
		}
		request = api.Permission{ID: ruling.ID}
	}
}

// RecordEvent implements host.Mimir. An event that no owner takes is spooled.
func (c hookClient) RecordEvent(ctx context.Context, workingFolder string, event api.AgentEvent) (string, error) {
	folder, err := c.dataFolder(workingFolder)
	if err != nil {
		return "", err
	}
	event.ID = cmp.Or(event.ID, rand.Text())                // it may reach both the owner and the spool
	if folder.IsBeingInspected() && event.BriefBytes == 0 { // only a brief is worth waiting for
		return "", spoolEvent(folder, event)
	}

	// Only these are worth starting a Mimir that the user has stopped.
	dial := folder.DialRunning(op.Agent)
	timeout := eventTimeout
	if event.Kind == api.EventStart || event.Kind == api.EventPrompt || event.Kind == api.EventSummary {
		dial = folder.DialOrStart(op.Agent)
		timeout = hookCallTimeout
	}
	client := mcp.NewClient(dial)
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	reply, err := api.RecordEvent.Call(ctx, client, event)
	if err != nil && !isFinalRefusal(err) {
		return "", spoolEvent(folder, event)
	}
	return reply.Text, err
}

func spoolEvent(folder owner.Folder, event api.AgentEvent) error {
	return engine.SpoolEvent(folder.Settings.DataDir, folder.Settings.Sensitive, folder.Hello.Origin(op.Agent), event)
}

// isFinalRefusal reports whether the owner received a call and would refuse it again.
func isFinalRefusal(err error) bool {
	refusal, isRefusal := errors.AsType[*op.Error](err)
	return isRefusal && !refusal.Transient && refusal.Code != op.CodeUnavailable && refusal.Code != op.CodeInternal
}

// SpoolEvent implements host.Mimir.
func (c hookClient) SpoolEvent(workingFolder, project string, event api.AgentEvent) error {
	folder, err := c.dataFolder(workingFolder)
	if err != nil {
		return err
	}
	folder.Hello.Project = project
	return spoolEvent(folder, event)
}
