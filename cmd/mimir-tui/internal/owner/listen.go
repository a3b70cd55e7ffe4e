package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"mimir/engine/op"
)

// socketCheckInterval is how often an owner checks that its sockets still exist.
const socketCheckInterval = 3 * time.Second

// listen opens the ports and the sockets.
func (o *Owner) listen() error {
	if o.mode == ThrowAway {
		return nil
	}
	defaultSocket, err := o.folder.socket(op.Agent)
	if err != nil {
		return err
	}
	o.socket = cmp.Or(o.folder.Settings.Socket, defaultSocket)
	if len(o.socket) > maxSocketPath {
		return fmt.Errorf("--socket is longer than the %d bytes that a socket's path may be", maxSocketPath)
	}

	o.listenHTTP() // first, so that a client which finds a socket finds the ports too
	for _, name := range socketNames {
		err = errors.Join(err, o.listenOn(name))
	}
	if err != nil {
		return err
	}
	if o.socket != defaultSocket {
		if err := os.MkdirAll(filepath.Dir(o.socket), 0o700); err != nil {
			return err
		}
		if err := o.server.Listen(o.socket, op.Agent); err != nil {
			return err
		}
	}

	ctx, cancel := context.WithCancel(context.Background())
	o.stopSocketWatcher = cancel
	o.socketWatcher.Go(func() { o.watchSockets(ctx) })
	return nil
}

var socketNames = []string{routesSocket, operatorSocket, agentSocket}

func (o *Owner) listenOn(name string) error {
	path, err := o.folder.socketPath(name)
	switch {
	case err != nil:
		return err
	case name == routesSocket:
		return o.server.ListenRESTSocket(path)
	case name == operatorSocket:
		return o.server.Listen(path, op.Operator)
	}
	return o.server.Listen(path, op.Agent)
}

// watchSockets recreates the folder's sockets when they are deleted, as by a cleaner of /tmp.
func (o *Owner) watchSockets(ctx context.Context) {
	ticks := time.Tick(socketCheckInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if o.holdsCurrentLockFile() {
			o.recreateDeletedSockets()
		}
	}
}

// holdsCurrentLockFile is false once the data folder has been replaced. The new folder is not this owner's.
func (o *Owner) holdsCurrentLockFile() bool {
	held, _ := o.lock.Stat() // SameFile is false for a nil
	current, _ := os.Stat(o.lock.Path())
	return os.SameFile(held, current)
}

func (o *Owner) recreateDeletedSockets() {
	for _, name := range socketNames {
		path, err := o.folder.socketPath(name)
		if err != nil {
			continue
		}
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			err := o.listenOn(name)
			o.log.Warn("a socket was deleted, and is made again", "path", path, "error", err)
		}
	}
}
