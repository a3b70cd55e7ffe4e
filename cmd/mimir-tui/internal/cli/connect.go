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

// folderOf loads a command's settings, and returns the data folder that they name.
// The client is the name under which this process connects. Only "cli" and "console" act as the operator.
func folderOf(command *cobra.Command, client string) (owner.Folder, error) {
	loaded, err := settings.Load(command.Flags())
	workingFolder, _ := os.Getwd() // without a working folder, graphs read only the configured roots
	folder := owner.Folder{
		Settings: loaded,
		Notify:   warn,
		Hello: mcp.Hello{
			Version:     owner.Version(),
			Client:      client,
			Folder:      workingFolder,
			Project:     cmp.Or(os.Getenv("MIMIR_PROJECT"), os.Getenv("ENGRAM_PROJECT")),
			Environment: loaded.EnvironmentWithoutKeys(),
		},
	}

	isOperator := client == "cli" || client == "console"
	switch {
	case isOperator && os.Getenv(owner.AgentVariable) == loaded.DataDir:
		// This keeps an agent from acting as the operator by accident. It does not stop an agent that means to.
		err = errors.New("this is a command of an agent, which may not act as the operator of the Mimir that runs it")
	case isOperator && err == nil:
		err = folder.CheckSocket(command.Context())
	}
	return folder, usageError(err)
}

// existingFolder is folderOf for a command that starts no owner, so that its --socket can only name a running owner.
func existingFolder(command *cobra.Command) (owner.Folder, error) {
	folder, err := folderOf(command, "cli")
	if err != nil || !command.Flags().Changed(settings.Socket) {
		return folder, err
	}
	return folder, usageError(folder.RequireSocket(command.Context()))
}

// sendOverrides puts this process's flags and variables in its hello. An owner that has another model server then
// refuses the connection, and an owner that differs in any other setting answers with a notice.
func sendOverrides(folder *owner.Folder) {
	overrides := folder.Settings.Overrides
	folder.Hello.Wishes = folder.Settings.EngineOverrides()
	folder.Hello.Provider = overrides[settings.Provider]
	if overrides[settings.BaseURL] == "" {
		return
	}
	if base, err := engine.ParseBaseURL(overrides[settings.BaseURL]); err == nil {
		folder.Hello.BaseURL = engine.ShowBaseURL(base)
	}
}

// folderForRuns is folderOf for a command that starts runs. Its --model, --tools and --max-graphs apply only to its own
// calls, and not to an owner that it may start.
func folderForRuns(command *cobra.Command, client string) (owner.Folder, error) {
	folder, err := folderOf(command, client)
	if err != nil {
		return folder, err
	}
	sendOverrides(&folder)
	folder.Hello.Model = folder.Settings.Overrides[settings.Model]
	folder.Hello.Toolsets = folder.Settings.Toolsets
	folder.Hello.MaxGraphs = folder.Settings.MaxGraphs
	folder.Hello.PIDs = []int{os.Getpid(), os.Getppid()}

	forOwner := folder.Settings.Overrides.Without(settings.Model, settings.Tools, settings.MaxGraphs)
	folder.Settings, err = settings.Resolve(forOwner)
	return folder, usageError(err)
}

// action is the body of a command that calls operations.
type action func(ctx context.Context, caller op.Caller, args []string) error

// runFunc is the type of a cobra command's RunE.
type runFunc = func(command *cobra.Command, args []string) error

// withStore runs an action against the owner. If there is no owner it opens the store itself, and resumes no run.
func withStore(act action) runFunc {
	return func(command *cobra.Command, args []string) error {
		folder, err := existingFolder(command)
		if err != nil {
			return err
		}
		folder.Hello.Model = folder.Settings.Overrides[settings.Model]
		folder.Hello.MaxGraphs = folder.Settings.MaxGraphs

		conn := &owner.OnDemandConn{Folder: folder}
		err = act(command.Context(), conn, args)
		return errors.Join(err, conn.Close())
	}
}

// withOwner runs an action whose work outlasts the command. If there is no owner, it starts one in the background.
func withOwner(act action) runFunc {
	return func(command *cobra.Command, args []string) error {
		folder, err := folderForRuns(command, "cli")
		if err != nil {
			return err
		}
		client := mcp.NewClient(folder.DialOrStart(op.Operator))
		defer client.Close()
		return act(command.Context(), client, args)
	}
}

// inForeground runs work that this process follows to its end, as the owner if the folder has none.
// Any other work that is under way by then is handed over to a background owner.
func inForeground(ctx context.Context, folder owner.Folder, work func(op.Caller) error) error {
	conn, err := folder.Connect(ctx, owner.Run)
	if err != nil {
		return err
	}
	err = work(conn)
	handOver := conn.IsNeeded(context.WithoutCancel(ctx))
	return errors.Join(err, disconnect(conn, handOver))
}

// disconnect closes a connection. An owner first waits for its model calls, and another Ctrl-C cuts that wait short.
func disconnect(conn *owner.Conn, handOver bool) error {
	ctx, stop := interruptible(context.Background())
	defer stop()
	if conn.IsOwner() {
		status, err := api.GetStatus.Call(ctx, conn, op.None{})
		if err == nil && status.Working > 0 && status.PID != 0 {
			warn(owner.DrainNotice + ". Ctrl-C stops the wait")
		}
	}
	return conn.Close(ctx, handOver)
}
