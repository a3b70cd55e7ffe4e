package owner

import (
	"context"
	"errors"
	"sync"
	"time"
)

// idleTimeout is how long an OnDemandConn stays connected in case another call follows.
const idleTimeout = 100 * time.Millisecond

// OnDemandConn is the op.Caller of a command that starts no run. It is connected, in the mode Inspect, only while calls
// keep coming. So a command that waits on a pipe or a pager keeps no other process from the folder.
type OnDemandConn struct {
	Folder Folder

	mu          sync.Mutex // guards the fields below, and Folder.Notify
	conn        *Conn      // nil while it is not connected
	activeCalls int
	idleTimer   *time.Timer
	connectErr  error // kept so that a later call does not wait for the same failure
	closeErr    error
}

// Call implements op.Caller.
func (c *OnDemandConn) Call(ctx context.Context, name string, in, out any) error {
	conn, err := c.beginCall(ctx)
	if err != nil {
		return err
	}
	defer c.endCall()
	return conn.Call(ctx, name, in, out)
}

func (c *OnDemandConn) beginCall(ctx context.Context) (*Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.connectErr != nil {
		return nil, c.connectErr
	}
	if c.conn == nil {
		conn, err := c.Folder.Connect(ctx, Inspect)
		if err != nil {
			c.connectErr = err
			return nil, err
		}
		c.conn = conn
		c.Folder.Notify = func(string) {} // a later connection would only repeat the notice
	}
	c.activeCalls++
	return c.conn, nil
}

func (c *OnDemandConn) endCall() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.activeCalls--
	if c.idleTimer == nil {
		c.idleTimer = time.AfterFunc(idleTimeout, func() { _ = c.Close() }) // the command's own Close reports the error
	}
	c.idleTimer.Reset(idleTimeout)
}

// Close disconnects, unless a call is under way. It returns the errors of every disconnection so far.
func (c *OnDemandConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil && c.activeCalls == 0 {
		c.closeErr = errors.Join(c.closeErr, c.conn.Close(context.Background(), false))
		c.conn = nil
	}
	return c.closeErr
}
