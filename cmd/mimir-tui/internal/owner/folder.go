// Package owner decides which process owns a data folder, runs the engine and the listeners in that process, and
// connects every other process to it.
//
// The owner is the process that holds the lock on owner.lock. Only the owner opens the store. Every other process calls
// the owner over a Unix socket: operator.sock for the console and the commands, and mcp.sock for agents. When an owner
// exits while runs or clients still need it, it writes its settings to handover.json and starts a successor in the
// background.
package owner

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/op"
	"mimir/mcp"
)

// The files of a data folder, beside the store. A lock file is never deleted:
// two processes could then each lock a file of that name.
const (
	ownerLock = "owner.lock"
	// inspectLock is held by an owner in the mode Inspect, which does not listen.
	inspectLock = "look.lock"
	// startLock is held by the one client that is starting a background owner.
	startLock    = "start.lock"
	handoverFile = "handover.json"
	tokenFile    = "token"

	agentSocket    = "mcp.sock"
	operatorSocket = "operator.sock"
	routesSocket   = "routes.sock"

	// LogFile is the name of the log.
	LogFile = "mimir.log"
	// StderrFile takes what a background owner prints when it cannot start, or crashes.
	StderrFile = "serve.err"
)

const (
	// drainTimeout is how long a stopping owner lets model calls finish.
	drainTimeout = 30 * time.Second
	// ownerTimeout is how long a client waits for an owner. It outlasts a drain, so that a client survives a restart.
	ownerTimeout = drainTimeout + 15*time.Second
	// slowOwnerDelay is how long a client waits for an owner before it tells the user.
	slowOwnerDelay = 5 * time.Second
	pollInterval   = 10 * time.Millisecond
	minTokenBytes  = 16
	maxSocketPath  = 103 // macOS allows no more
)

// DrainNotice says why stopping takes a while.
const DrainNotice = "letting the model calls in flight finish, for up to 30 s; " +
	"a call that takes longer is repeated later"

// codeYielding is the refusal of an owner that is stopping so that a newer version can take over.
const codeYielding = "OWNER_YIELDING"

// Folder is a data folder as one process sees it.
type Folder struct {
	Settings settings.Settings
	Hello    mcp.Hello
	// Notify shows the user a notice from the owner.
	Notify func(string)
}

func (f Folder) path(name string) string { return filepath.Join(f.Settings.DataDir, name) }

// HasBeenUsed reports whether Mimir has ever run on the folder.
func (f Folder) HasBeenUsed() bool {
	_, err := os.Stat(f.path(ownerLock))
	return err == nil
}

// IsBeingInspected reports whether a command has the store to itself, so that no owner can answer until it ends.
func (f Folder) IsBeingInspected() bool {
	lock := flock.New(f.path(inspectLock))
	isFree, err := lock.TryRLock()
	_ = lock.Unlock() // the lock was taken only to test it
	return err == nil && !isFree
}

// socket returns where a role connects.
func (f Folder) socket(role op.Role) (string, error) {
	if role == op.Operator {
		return f.socketPath(operatorSocket)
	}
	return f.socketPath(agentSocket)
}

// RoutesSocket returns where the package for Pi connects, whether or not Mimir is running.
func (f Folder) RoutesSocket() (string, error) {
	if err := os.MkdirAll(f.Settings.DataDir, 0o700); err != nil {
		return "", err
	}
	return f.socketPath(routesSocket)
}

// socketPath returns where one of the folder's sockets is. If its path in the data folder would be too long for a
// socket, it is in a private folder under /tmp, with a name that every process works out the same way.
func (f Folder) socketPath(name string) (string, error) {
	dataDir, err := filepath.EvalSymlinks(f.Settings.DataDir)
	path := filepath.Join(dataDir, name)
	if err != nil || len(path) <= maxSocketPath {
		return path, err
	}
	shortFolder, err := privateTempFolder()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(dataDir))
	return filepath.Join(shortFolder, fmt.Sprintf("%x-%s", digest[:8], name)), nil
}

func privateTempFolder() (string, error) {
	folder := fmt.Sprintf("/tmp/mimir-%d", os.Getuid())
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(folder)
	if err != nil {
		return "", err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(stat.Uid) != os.Getuid() || info.Mode() != os.ModeDir|0o700 {
		return "", fmt.Errorf("%s is not this user's private folder; remove it, or choose a shorter --data-dir", folder)
	}
	return folder, nil
}
