// Package owner decides which process owns a data folder, runs the engine and
// the listeners in that process, and connects every other process to it.
package owner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/mcp"
)

// The files of a data folder, beside the store. A lock file is never deleted:
// two processes could then each lock a file of that name.
const (
	ownerLock = "owner.lock"
	// lookLock is held by an owner that only serves its own command, and so does not listen.
	lookLock     = "look.lock"
	startLock    = "start.lock"
	handOverFile = "handover.json"
	tokenFile    = "token"

	agentSocket    = "mcp.sock"
	operatorSocket = "operator.sock"
	routesSocket   = "routes.sock"

	// LogFile is the name of the log.
	LogFile = "mimir.log"
	// StderrFile takes what a background owner says when it cannot start, or crashes.
	StderrFile = "serve.err"
)

const (
	// drainTimeout is how long a stopping owner lets model calls finish.
	drainTimeout = 30 * time.Second
	// patience outlasts a drain, so that a client rides out a restart.
	patience = drainTimeout + 15*time.Second
	// silence is how long a client waits before it says so.
	silence       = 5 * time.Second
	pollInterval  = 10 * time.Millisecond
	minTokenBytes = 16
	maxSocketPath = 103 // macOS allows no more
)

// DrainNotice says why stopping takes a while.
const DrainNotice = "letting the model calls in flight finish, for up to 30 s; a longer one is made again later"

// codeYielding is the refusal of an owner that is making way for a newer one.
const codeYielding = "OWNER_YIELDING"

// Folder is a data folder as one process sees it.
type Folder struct {
	Settings settings.Settings
	Hello    mcp.Hello
	// Notify shows the user a notice from the owner.
	Notify func(string)
}

func (f Folder) path(name string) string { return filepath.Join(f.Settings.DataDir, name) }

// Used reports that Mimir has run on the folder.
func (f Folder) Used() bool {
	_, err := os.Stat(f.path(ownerLock))
	return err == nil
}

// IsBeingLookedAt reports that a command has the store to itself, so that no Mimir can answer until it ends.
func (f Folder) IsBeingLookedAt() bool {
	lock := flock.New(f.path(lookLock))
	isFree, err := lock.TryRLock()
	_ = lock.Unlock() // it only looked
	return err == nil && !isFree
}

// socket returns where a role connects.
func (f Folder) socket(role op.Role) (string, error) {
	if role == op.Operator {
		return f.socketNamed(operatorSocket)
	}
	return f.socketNamed(agentSocket)
}

// RoutesSocket returns where the package for Pi connects, whether or not Mimir is running.
func (f Folder) RoutesSocket() (string, error) {
	if err := os.MkdirAll(f.Settings.DataDir, 0o700); err != nil {
		return "", err
	}
	return f.socketNamed(routesSocket)
}

// socketNamed moves a path that is too long for a socket to a private folder under /tmp, which every process agrees on.
func (f Folder) socketNamed(name string) (string, error) {
	folder, err := filepath.EvalSymlinks(f.Settings.DataDir)
	if path := filepath.Join(folder, name); err != nil || len(path) <= maxSocketPath {
		return path, err
	}
	short := fmt.Sprintf("/tmp/mimir-%d", os.Getuid())
	if err := os.MkdirAll(short, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(short)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Getuid() || info.Mode() != os.ModeDir|0o700 {
		return "", fmt.Errorf("%s is not this user's private folder; remove it, or choose a shorter --data-dir", short)
	}
	digest := sha256.Sum256([]byte(folder))
	return filepath.Join(short, fmt.Sprintf("%x-%s", digest[:8], name)), nil
}

// dial returns a link to the owner, or nil when none answers.
func (f Folder) dial(ctx context.Context, role op.Role) (*mcp.Link, error) {
	socket, err := f.socket(role)
	if err != nil {
		return nil, err
	}
	sockets := []string{socket}
	if role == op.Agent && f.Settings.Socket != "" {
		sockets = []string{f.Settings.Socket, socket}
	}
	for _, socket := range sockets {
		link, err := mcp.Dial(ctx, socket, role, f.Hello)
		if err == nil {
			return link, nil
		}
		if refusal, ok := errors.AsType[*op.Error](err); ok && refusal.Code != codeYielding {
			return nil, refusal
		}
	}
	return nil, nil
}

// Find returns a dialer that reaches an owner which is listening now, and neither starts nor waits for one.
func (f Folder) Find(role op.Role) mcp.Dialer {
	return func(ctx context.Context) (*mcp.Link, error) {
		link, err := f.dial(ctx, role)
		if link == nil {
			return nil, cmp.Or(err, error(op.Transientf(op.CodeUnavailable, "Mimir is not running")))
		}
		return link, nil
	}
}

// reach returns a link to the owner or, when there is none, the lock that makes
// this process the owner. It waits for an owner that is starting or stopping.
func (f Folder) reach(ctx context.Context, role op.Role) (link *mcp.Link, lock *flock.Flock, err error) {
	if err := os.MkdirAll(f.Settings.DataDir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("cannot make the data folder: %w; choose another with --data-dir", err)
	}
	candidate, began := flock.New(f.path(ownerLock)), time.Now()
	explain := sync.OnceFunc(func() {
		f.Notify("the process that holds " + candidate.Path() + " is slow to answer")
	})
	err = f.poll(ctx, func() (bool, error) {
		if link, err = f.dial(ctx, role); link != nil || err != nil {
			return true, err
		}
		locked, err := candidate.TryLock()
		switch {
		case locked:
			lock = candidate
		case err != nil:
			err = fmt.Errorf("%w; check the permissions of the data folder, or choose another with --data-dir", err)
		case time.Since(began) > silence:
			explain()
		}
		return locked, err
	})
	if link != nil && link.Notice != "" {
		f.Notify(link.Notice)
	}
	return link, lock, err
}

func (f Folder) poll(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, op.Transientf(op.CodeUnavailable,
		"a process holds %s and does not answer; `mimir-tui logs` has its pid, by which to end it", f.path(ownerLock)))
	defer cancel()
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Dismiss stops the owner and returns, once it has let go of the folder, what
// its process id was: zero if there was none. With succeeded, the owner leaves
// its settings and its clients' calls for the next.
func (f Folder) Dismiss(ctx context.Context, succeeded bool) (pid int, err error) {
	f.Hello = mcp.Hello{} // so that an older owner neither makes way nor advises this very step
	link, lock, err := f.reach(ctx, op.Operator)
	if link == nil {
		return 0, errors.Join(err, unlock(lock))
	}
	pid = link.PID
	used := false
	client := mcp.NewClient(func(context.Context) (*mcp.Link, error) {
		if used { // a second link could lead to its successor
			return nil, op.Transientf(op.CodeUnavailable, "the owner has gone")
		}
		used = true
		return link, nil
	})
	if status, err := api.GetStatus.Call(ctx, client, op.None{}); err == nil && status.Working > 0 {
		f.Notify(DrainNotice)
	}
	_, err = api.Stop.Call(ctx, client, api.StopRequest{Restart: succeeded})
	if client.Close(); err != nil && !op.HasCode(err, op.CodeUnavailable) {
		return pid, err
	}
	return pid, f.poll(ctx, func() (bool, error) {
		link, lock, err := f.reach(ctx, op.Operator)
		if link != nil {
			return link.PID != pid, link.Close()
		}
		return true, errors.Join(err, unlock(lock))
	})
}

func unlock(lock *flock.Flock) error {
	if lock == nil {
		return nil
	}
	return lock.Unlock()
}
