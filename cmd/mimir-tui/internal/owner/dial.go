package owner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/mcp"
)

// dial returns a link to the owner. The link and the error are both nil if no owner answers.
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

// DialRunning returns a dialer for an owner that is listening now. It neither starts an owner nor waits for one.
func (f Folder) DialRunning(role op.Role) mcp.Dialer {
	return func(ctx context.Context) (*mcp.Link, error) {
		link, err := f.dial(ctx, role)
		if link == nil && err == nil {
			return nil, op.Transientf(op.CodeUnavailable, "Mimir is not running")
		}
		return link, err
	}
}

// dialOrLock returns a link to the owner or, if there is no owner, the lock that makes this process the owner.
// It waits for an owner that is starting or stopping. Exactly one of its results is not nil.
func (f Folder) dialOrLock(ctx context.Context, role op.Role) (*mcp.Link, *flock.Flock, error) {
	if err := os.MkdirAll(f.Settings.DataDir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("cannot make the data folder: %w; choose another with --data-dir", err)
	}

	var link *mcp.Link
	lock := flock.New(f.path(ownerLock))
	began := time.Now()
	hasWarned := false
	err := f.poll(ctx, func() (done bool, err error) {
		link, err = f.dial(ctx, role)
		if link != nil || err != nil {
			return true, err
		}
		locked, err := lock.TryLock()
		if err != nil {
			return true, fmt.Errorf("%w; check the permissions of the data folder, or choose another with --data-dir", err)
		}
		if !locked && !hasWarned && time.Since(began) > slowOwnerDelay {
			f.Notify("the process that holds " + lock.Path() + " is slow to answer")
			hasWarned = true
		}
		return locked, nil
	})

	if err != nil {
		return nil, nil, err
	}
	if link == nil {
		return nil, lock, nil
	}
	if link.Notice != "" {
		f.Notify(link.Notice)
	}
	return link, nil, nil
}

// dialIfOwned is dialOrLock for a process that is not to become the owner.
// The link and the error are both nil if the folder has no owner.
func (f Folder) dialIfOwned(ctx context.Context, role op.Role) (*mcp.Link, error) {
	link, lock, err := f.dialOrLock(ctx, role)
	if lock != nil {
		return nil, lock.Unlock()
	}
	return link, err
}

// poll calls try until it is done or fails, for at most ownerTimeout.
func (f Folder) poll(ctx context.Context, try func() (done bool, err error)) error {
	const advice = "`mimir-tui logs` shows its process id, so that you can end it"
	noAnswer := op.Transientf(op.CodeUnavailable, "a process holds %s and does not answer; %s", f.path(ownerLock), advice)
	ctx, cancel := context.WithTimeoutCause(ctx, ownerTimeout, noAnswer)
	defer cancel()
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// StopOwner stops the owner and waits until it has released the folder. It returns the owner's process id, or zero if
// there was no owner. With restart, the owner leaves its settings and its clients' calls for a successor.
func (f Folder) StopOwner(ctx context.Context, restart bool) (pid int, err error) {
	// An empty hello keeps an older owner from yielding, and from advising the restart that is under way.
	f.Hello = mcp.Hello{}
	link, err := f.dialIfOwned(ctx, op.Operator)
	if link == nil {
		return 0, err
	}
	pid = link.PID
	if err := f.requestStop(ctx, link, restart); err != nil {
		return pid, err
	}

	return pid, f.poll(ctx, func() (bool, error) {
		link, err := f.dialIfOwned(ctx, op.Operator)
		if link == nil {
			return true, err
		}
		return link.PID != pid, link.Close()
	})
}

// requestStop asks the owner at the other end of a link to stop, and closes the link.
func (f Folder) requestStop(ctx context.Context, link *mcp.Link, restart bool) error {
	isUsed := false
	client := mcp.NewClient(func(context.Context) (*mcp.Link, error) {
		if isUsed { // a second link could lead to the owner's successor
			return nil, op.Transientf(op.CodeUnavailable, "the owner has gone")
		}
		isUsed = true
		return link, nil
	})
	defer client.Close()

	if status, err := api.GetStatus.Call(ctx, client, op.None{}); err == nil && status.Working > 0 {
		f.Notify(DrainNotice)
	}
	_, err := api.Stop.Call(ctx, client, api.StopRequest{Restart: restart})
	if op.HasCode(err, op.CodeUnavailable) { // it stopped before it could answer
		return nil
	}
	return err
}
