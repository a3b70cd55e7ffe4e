package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"log/slog"
	"os"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/internal/model/remote"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/proc/scratch"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/internal/session"
	"mimir/engine/internal/session/spool"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
)

// This file has what a process can do without opening a data folder's store.

// ServeIfSandbox does not return if this process was started to run a script. Call it first in main.
func ServeIfSandbox() { sandbox.ServeIfChild() }

// WorkerConfig describes a worker, which answers another Mimir's model calls through Temporal.
type WorkerConfig struct {
	Name      string
	Temporal  TemporalConfig
	Endpoint  EndpointConfig
	Endpoints []EndpointConfig
	// Log gets the worker's own messages, and Detail those of Temporal's client.
	Log, Detail *slog.Logger
}

// ServeWorker answers model calls until ctx is done.
func ServeWorker(ctx context.Context, config WorkerConfig) error {
	pool, err := model.NewPool(model.Members(config.Endpoint, config.Endpoints), func() {})
	if err != nil {
		return op.AsError(err, op.CodeInvalidParams)
	}
	defer pool.Close()
	go pool.Watch(ctx)
	worker := remote.Worker{Config: config.Temporal, Name: config.Name, Pool: pool, Log: config.Log, Detail: config.Detail}
	return worker.Serve(ctx)
}

// VerifyBundle checks an exported run with the keys of a data folder, and with the key in keyFile if one is named.
func VerifyBundle(bundle api.Bundle, dataDir, keyFile string) (api.Verdict, error) {
	keys, err := receipt.ReadKeys(dataDir, keyFile)
	if err != nil {
		return api.Verdict{}, err
	}
	return keys.Verify(bundle), nil
}

// SpoolEvent keeps an event in a file, from which the owner of the data folder stores it later. sensitive has the
// operator's patterns of the files that may hold secrets.
func SpoolEvent(dataDir string, sensitive []string, from op.Origin, event api.AgentEvent) error {
	return spool.In(dataDir).Put(session.Prepare(event, from, workspace.NewSecrets(sensitive)))
}

// NewThrowAwayFolder makes a temporary data folder. If this process is killed, a later one removes the folder.
func NewThrowAwayFolder() (*scratch.Folder, error) {
	return scratch.New(os.TempDir(), "mimir-throw-away-")
}

// InstanceID identifies a data folder to Engram's clients, which want 32 hexadecimal digits. The folder need not exist.
func InstanceID(dataDir string) string {
	digest := sha256.Sum256([]byte("mimir instance " + workspace.FollowLinks(dataDir)))
	return hex.EncodeToString(digest[:16])
}

// IsWorkFolder reports whether a client's folder says anything about its work, as the home folder does not.
func IsWorkFolder(folder string) bool { return repository.IsWorkFolder(folder) }

// RunNotifyCommand runs the operator's own command line with sh, away from the console's terminal. It kills the
// command, and all that it started, when ctx is done.
func RunNotifyCommand(ctx context.Context, line string, environment []string, stdin io.Reader) error {
	return proc.Run(ctx, proc.Spec{Command: proc.Shell(line), Env: environment, Stdin: stdin, Detached: true})
}
