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

// socketCheck is how often an owner looks whether its sockets are still there.
const socketCheck = 3 * time.Second

func (o *Owner) listen() error {
	if o.mode == ThrowAway {
		return nil
	}
	agents, err := o.folder.socket(op.Agent)
	if err != nil {
		return err
	}
	o.socket = cmp.Or(o.folder.Settings.Socket, agents)
	if len(o.socket) > maxSocketPath {
		return fmt.Errorf("--socket is longer than the %d bytes that a socket's path may be", maxSocketPath)
	}
	o.listenHTTP() // first, so that whoever finds a socket finds the ports too
	for _, name := range socketNames {
		err = errors.Join(err, o.listenOn(name))
	}
	if err == nil && o.socket != agents {
		err = errors.Join(os.MkdirAll(filepath.Dir(o.socket), 0o700), o.server.Listen(o.socket, op.Agent))
	}
	if err == nil {
		ctx, cancel := context.WithCancel(context.Background())
		o.stopKeeping = cancel
		o.keeping.Go(func() { o.keepSockets(ctx) })
	}
	return err
}

var socketNames = []string{routesSocket, operatorSocket, agentSocket}

func (o *Owner) listenOn(name string) error {
	path, err := o.folder.socketNamed(name)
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

// keepSockets makes the folder's sockets again when they are deleted, as by a cleaner of /tmp.
func (o *Owner) keepSockets(ctx context.Context) {
	for ticks := time.Tick(socketCheck); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		held, _ := o.lock.Stat()
		if there, _ := os.Stat(o.lock.Path()); !os.SameFile(held, there) { // a new folder in its place is not this owner's
			continue
		}
		for _, name := range socketNames {
			path, err := o.folder.socketNamed(name)
			if _, gone := os.Lstat(path); err == nil && errors.Is(gone, fs.ErrNotExist) {
				o.log.Warn("a socket was deleted, and is made again", "path", path, "error", o.listenOn(name))
			}
		}
	}
}
