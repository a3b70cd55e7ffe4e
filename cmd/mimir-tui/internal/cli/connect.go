package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/mcp"
)

// folderOf returns the data folder that a command's settings name.
func folderOf(command *cobra.Command, client string) (owner.Folder, error) {
	isOperator := client == "cli" || client == "console"
	loaded, err := settings.Load(command.Flags())
	// This keeps an agent from the operator's seat by accident. It is no barrier to one that means to take it.
	if isOperator && os.Getenv(owner.AgentVariable) == loaded.DataDir {
		err = errors.New("this is a command of an agent, which may not act as the operator of the Mimir that runs it")
	}
	working, _ := os.Getwd() // without one, graphs read only the configured roots
	hello := mcp.Hello{Version: owner.Version(), Client: client, Folder: working, Project: cmp.Or(os.Getenv("MIMIR_PROJECT"), os.Getenv("ENGRAM_PROJECT"))}
	hello.Environment = loaded.EnvironmentWithoutKeys()
	folder := owner.Folder{Settings: loaded, Notify: warn, Hello: hello}
	if err == nil && isOperator {
		err = folder.CheckSocket(command.Context())
	}
	return folder, usage(err)
}

// existingFolder is folderOf for a command that starts no Mimir, so that its --socket can only name a running one.
func existingFolder(command *cobra.Command) (owner.Folder, error) {
	folder, err := folderOf(command, "cli")
	if err != nil || !command.Flags().Changed(settings.Socket) {
		return folder, err
	}
	return folder, usage(folder.RequireSocket(command.Context()))
}

// insistOnEndpoint makes it an error for the owner to have another endpoint than the one
// asked for, and a notice for it to differ in the rest.
func insistOnEndpoint(folder *owner.Folder) {
	folder.Hello.Wishes = folder.Settings.EngineOverrides()
	folder.Hello.Provider = folder.Settings.Overrides[settings.Provider]
	if base, err := engine.ParseBaseURL(folder.Settings.Overrides[settings.BaseURL]); err == nil && folder.Settings.Overrides[settings.BaseURL] != "" {
		folder.Hello.BaseURL = engine.ShowBaseURL(base)
	}
}

// starterFolder is folderOf for a command that starts runs. Its --model, --tools
// and --max-graphs apply to its own calls, and not to an owner that it may bring about.
func starterFolder(command *cobra.Command, client string) (owner.Folder, error) {
	folder, err := folderOf(command, client)
	if err != nil {
		return folder, err
	}
	insistOnEndpoint(&folder)
	folder.Hello.Model, folder.Hello.PIDs = folder.Settings.Overrides[settings.Model], []int{os.Getpid(), os.Getppid()}
	folder.Hello.Toolsets, folder.Hello.MaxGraphs = folder.Settings.Toolsets, folder.Settings.MaxGraphs
	folder.Settings, err = settings.Resolve(folder.Settings.Overrides.Without(settings.Model, settings.Tools, settings.MaxGraphs))
	return folder, usage(err)
}

// action is the body of a command that calls operations.
type action func(ctx context.Context, caller op.Caller, args []string) error

// looking runs an action against the owner, or else against the store, with no run set going.
func looking(act action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		folder, err := existingFolder(command)
		if err != nil {
			return err
		}
		folder.Hello.Model, folder.Hello.MaxGraphs = folder.Settings.Overrides[settings.Model], folder.Settings.MaxGraphs
		conn := &owner.OnDemandConn{Folder: folder}
		return errors.Join(act(command.Context(), conn, args), conn.Close())
	}
}

// driving runs an action that lets a run go on, and so starts an owner if there is none.
func driving(act action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		folder, err := starterFolder(command, "cli")
		if err != nil {
			return err
		}
		client := mcp.NewClient(folder.DialOrStart(op.Operator))
		defer client.Close()
		return act(command.Context(), client, args)
	}
}

// seated runs work that this process sees through, as the owner if there is none. What is left going is handed over.
func seated(ctx context.Context, folder owner.Folder, work func(op.Caller) error) error {
	conn, err := folder.Connect(ctx, owner.Run)
	if err != nil {
		return err
	}
	err = work(conn)
	return errors.Join(err, leave(conn, conn.Needed(context.WithoutCancel(ctx))))
}

// leave gives up a conn. Another interrupt cuts the wait for model calls short.
func leave(conn *owner.Conn, handOver bool) error {
	ctx, stop := interruptible(context.Background())
	defer stop()
	if conn.IsOwner() {
		if status, err := api.GetStatus.Call(ctx, conn, op.None{}); err == nil && status.Working > 0 && status.PID != 0 {
			warn(owner.DrainNotice + ", as it is after Ctrl-C")
		}
	}
	return conn.Close(ctx, handOver)
}
