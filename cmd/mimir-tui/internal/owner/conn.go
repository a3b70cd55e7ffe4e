package owner

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/mcp"
)

// Conn is the operator's op.Caller. It calls the engine directly while this process is the owner, and over the socket
// while another process is.
type Conn struct {
	folder Folder
	mode   Mode
	client *mcp.Client // for calls to another process

	// dialing is read-locked during a dial, which may hold the folder's lock for a moment. It is write-locked from
	// Suspend to Resume, so that the process is never stopped with the folder's lock in hand.
	dialing            sync.RWMutex
	ownedBeforeSuspend bool // guarded by the write lock of dialing

	mu     sync.Mutex
	latest *ownership // guarded by mu; nil until this process first becomes the owner
}

// ownership is one period in which this process is the owner. It goes through these states:
//
//  1. Active: calls go to the engine, and are counted in calls.
//  2. Draining: isReleasing is set. Calls are still served, while model calls finish.
//  3. Closing: closing is done. Waiting calls are cancelled, and new calls go to the socket.
//  4. Closed: closed is closed, and the folder's lock is free.
//
// Conn.mu is held both to add to calls and to enter Closing, so no call is added after calls.Wait has begun.
type ownership struct {
	*Owner
	calls        sync.WaitGroup
	isReleasing  atomic.Bool
	closing      context.Context
	beginClosing context.CancelFunc
	closed       chan struct{}
}

// Connect makes this process the owner in the given mode, unless the folder has an owner already.
func (f Folder) Connect(ctx context.Context, mode Mode) (*Conn, error) {
	c := &Conn{folder: f, mode: mode}
	c.folder.Notify = func(string) {} // only the first connection, made with f below, shows its notices
	c.client = mcp.NewClient(c.dial)
	return c, c.claim(ctx, f)
}

// dial connects to an owner. It never starts one, because the user may have stopped it on purpose.
func (c *Conn) dial(ctx context.Context) (*mcp.Link, error) {
	if !c.dialing.TryRLock() {
		return nil, op.Transientf(op.CodeUnavailable, "the console is suspended")
	}
	defer c.dialing.RUnlock()
	link, lock, err := c.folder.dialOrLock(ctx, op.Operator)
	if lock != nil {
		return nil, errors.Join(op.Transientf(op.CodeUnavailable, "Mimir has stopped"), lock.Unlock())
	}
	return link, err
}

// Claim makes this process the owner again, if the folder has no owner.
func (c *Conn) Claim(ctx context.Context) error { return c.claim(ctx, c.folder) }

func (c *Conn) claim(ctx context.Context, f Folder) error {
	link, lock, err := f.dialOrLock(ctx, op.Operator)
	if err != nil {
		return err
	}
	if link != nil {
		return link.Close()
	}
	owner, err := f.becomeOwner(ctx, lock, c.mode)
	if err != nil {
		return err
	}

	owned := &ownership{Owner: owner, closed: make(chan struct{})}
	owned.closing, owned.beginClosing = context.WithCancel(context.Background())
	c.mu.Lock()
	c.latest = owned
	c.mu.Unlock()
	go c.releaseOnRequest(context.WithoutCancel(ctx), owned)
	return nil
}

// releaseOnRequest ends an ownership when a client asks the owner to stop.
func (c *Conn) releaseOnRequest(ctx context.Context, owned *ownership) {
	select {
	case restart := <-owned.stopRequests:
		if err := c.release(ctx, owned, restart); err != nil {
			owned.log.Error("the owner did not stop cleanly", "error", err)
		}
	case <-owned.closing.Done():
	}
}

// release ends an ownership. If another goroutine is ending it already, release waits for that.
func (c *Conn) release(ctx context.Context, owned *ownership, handOver bool) error {
	if owned.isReleasing.Swap(true) {
		<-owned.closed
		return nil
	}
	defer close(owned.closed)
	owned.drain(ctx)

	c.mu.Lock()
	owned.beginClosing()
	c.mu.Unlock()
	owned.calls.Wait()
	return owned.close(handOver)
}

// latestOwnership returns the present or the last ownership, or nil if there has been none.
func (c *Conn) latestOwnership() *ownership {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// beginCall returns nil unless this process is the owner. Otherwise the caller must call calls.Done on the result.
func (c *Conn) beginCall() *ownership {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil || c.latest.closing.Err() != nil {
		return nil
	}
	c.latest.calls.Add(1)
	return c.latest
}

// IsOwner reports whether this process is the owner.
func (c *Conn) IsOwner() bool {
	owned := c.latestOwnership()
	return owned != nil && owned.closing.Err() == nil
}

// Call implements op.Caller.
func (c *Conn) Call(ctx context.Context, name string, in, out any) error {
	owned := c.beginCall()
	if owned == nil {
		return c.client.Call(ctx, name, in, out)
	}
	defer owned.calls.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(owned.closing, cancel)
	defer stopWatching()

	err := owned.engine.Registry.As(c.folder.Hello.Origin(op.Operator)).Call(ctx, name, in, out)
	if errors.Is(err, context.Canceled) && owned.closing.Err() != nil {
		return op.Transientf(op.CodeUnavailable, "Mimir is stopping")
	}
	return err
}

// Stopped returns a channel that is closed once this process is no longer the owner. It is nil if it never was.
func (c *Conn) Stopped() <-chan struct{} {
	owned := c.latestOwnership()
	if owned == nil {
		return nil
	}
	return owned.closed
}

// ServeAgent serves MCP on in and out until in ends, the owner stops or ctx is done. This process must be the owner.
func (c *Conn) ServeAgent(ctx context.Context, in io.ReadCloser, out io.Writer) {
	owned := c.latestOwnership()
	served := make(chan struct{})
	go func() { // a read of stdin cannot be interrupted, so this goroutine may be left behind
		defer close(served)
		owned.server.Serve(in, out, c.folder.Hello.Origin(op.Agent))
	}()
	select {
	case <-served:
	case <-owned.closed:
	case <-ctx.Done():
	}
}

// IsNeeded reports whether this process is an owner that runs or clients depend on.
func (c *Conn) IsNeeded(ctx context.Context) bool {
	if !c.IsOwner() || c.mode == Inspect || c.mode == ThrowAway {
		return false
	}
	status, err := api.GetStatus.Call(ctx, c, op.None{})
	return err == nil && (status.Working > 0 || status.Clients > 0)
}

// Close ends the connection. If this process is the owner, it first lets model calls finish until drain is done, and
// with handOver it then starts a successor in the background.
func (c *Conn) Close(drain context.Context, handOver bool) error {
	c.client.Close()
	return c.stopOwning(drain, handOver)
}

// Suspend readies this process to be stopped: until Resume it is not the owner, and takes no lock that
// others would wait for. If runs or clients depend on its engine, a successor is started in the background.
func (c *Conn) Suspend(ctx context.Context) error {
	wasOwner := c.IsOwner()
	if wasOwner {
		if err := c.stopOwning(ctx, c.IsNeeded(ctx)); err != nil {
			return err
		}
	}
	c.dialing.Lock()
	c.ownedBeforeSuspend = wasOwner
	return nil
}

// Resume follows a Suspend that succeeded. If this process was the owner, it claims the folder again.
func (c *Conn) Resume(ctx context.Context) error {
	wasOwner := c.ownedBeforeSuspend
	c.dialing.Unlock()
	if !wasOwner {
		return nil
	}
	return c.Claim(ctx)
}

func (c *Conn) stopOwning(drain context.Context, handOver bool) error {
	owned := c.latestOwnership()
	if owned == nil {
		return nil
	}
	if owned.isReleasing.Load() {
		handOver = false // the client that asked the owner to stop decides whether a successor follows
	}
	if err := c.release(drain, owned, handOver); err != nil || !handOver {
		return err
	}

	successor := c.folder
	successor.Settings.Overrides = nil // the successor reads them from the handover file
	link, err := successor.DialOrStart(op.Operator)(context.WithoutCancel(drain))
	if err != nil {
		return err
	}
	return link.Close()
}
