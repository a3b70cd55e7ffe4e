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

// Seat is the operator's op.Caller. It calls the engine directly while this
// process is the owner, and over the socket while another is.
type Seat struct {
	folder Folder
	mode   Mode
	client *mcp.Client

	// attaching is read-locked during an attach, which holds the folder's lock for a moment,
	// and write-locked from Suspend to Resume.
	attaching          sync.RWMutex
	ownedBeforeSuspend bool

	mu   sync.Mutex
	term *term // nil while this process is not the owner
}

// term is one spell of ownership.
type term struct {
	*Owner
	// ended is done once the owner starts to close, which ends the calls that wait.
	ended context.Context
	end   context.CancelFunc
	calls sync.WaitGroup

	resigning atomic.Bool
	closed    chan struct{}
}

// Sit makes this process the owner, unless there is one to attach to.
func (f Folder) Sit(ctx context.Context, mode Mode) (*Seat, error) {
	s := &Seat{folder: f, mode: mode}
	s.folder.Notify = func(string) {} // only the first connection may speak
	s.client = mcp.NewClient(s.attach)
	return s, s.claim(ctx, f)
}

// attach connects to an owner, and starts none: somebody may have stopped it on purpose.
func (s *Seat) attach(ctx context.Context) (*mcp.Link, error) {
	if !s.attaching.TryRLock() {
		return nil, op.Transientf(op.CodeUnavailable, "the console is suspended")
	}
	defer s.attaching.RUnlock()
	link, lock, err := s.folder.reach(ctx, op.Operator)
	if lock != nil {
		return nil, errors.Join(op.Transientf(op.CodeUnavailable, "Mimir has stopped"), lock.Unlock())
	}
	return link, err
}

// Claim makes this process the owner again, if there is no other.
func (s *Seat) Claim(ctx context.Context) error { return s.claim(ctx, s.folder) }

func (s *Seat) claim(ctx context.Context, f Folder) error {
	link, lock, err := f.reach(ctx, op.Operator)
	if err != nil {
		return err
	}
	if link != nil {
		return link.Close()
	}
	o, err := f.own(ctx, lock, s.mode)
	if err != nil {
		return err
	}
	t := &term{Owner: o, closed: make(chan struct{})}
	t.ended, t.end = context.WithCancel(context.Background())
	s.mu.Lock()
	s.term = t
	s.mu.Unlock()
	go func() {
		select {
		case restart := <-o.asked:
			if err := s.resign(context.WithoutCancel(ctx), t, restart); err != nil {
				o.log.Error("the owner did not stop cleanly", "error", err)
			}
		case <-t.ended.Done():
		}
	}()
	return nil
}

// resign ends a term, or waits for whoever is ending it.
func (s *Seat) resign(ctx context.Context, t *term, handOver bool) error {
	if t.resigning.Swap(true) {
		<-t.closed
		return nil
	}
	defer close(t.closed)
	t.drain(ctx)
	s.mu.Lock()
	t.end()
	s.mu.Unlock()
	t.calls.Wait()
	return t.close(handOver)
}

// current returns the term that is under way, with a call counted against it.
func (s *Seat) current() *term {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term == nil || s.term.ended.Err() != nil {
		return nil
	}
	s.term.calls.Add(1)
	return s.term
}

// Owns reports whether this process is the owner.
func (s *Seat) Owns() bool {
	t := s.current()
	if t != nil {
		t.calls.Done()
	}
	return t != nil
}

// Call implements op.Caller.
func (s *Seat) Call(ctx context.Context, name string, in, out any) error {
	t := s.current()
	if t == nil {
		return s.client.Call(ctx, name, in, out)
	}
	defer t.calls.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ended, cancel)()
	err := t.engine.Registry.As(s.folder.Hello.Origin(op.Operator)).Call(ctx, name, in, out)
	if errors.Is(err, context.Canceled) && t.ended.Err() != nil {
		return op.Transientf(op.CodeUnavailable, "Mimir is stopping")
	}
	return err
}

// Stopped is closed once this process has stopped being the owner. It is nil if it never was.
func (s *Seat) Stopped() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term == nil {
		return nil
	}
	return s.term.closed
}

// ServeAgent serves MCP on in and out from this process, which must be the
// owner, until in ends, the owner stops or ctx is done.
func (s *Seat) ServeAgent(ctx context.Context, in io.ReadCloser, out io.Writer) {
	s.mu.Lock()
	t := s.term
	s.mu.Unlock()
	served := make(chan struct{})
	go func() { // a read of stdin cannot be interrupted, so it is left behind
		defer close(served)
		t.server.Serve(in, out, s.folder.Hello.Origin(op.Agent))
	}()
	select {
	case <-served:
	case <-t.closed:
	case <-ctx.Done():
	}
}

// Needed reports whether this process is an owner that runs or clients depend on.
func (s *Seat) Needed(ctx context.Context) bool {
	if !s.Owns() || s.mode == Looking || s.mode == ThrowAway {
		return false
	}
	status, err := api.GetStatus.Call(ctx, s, op.None{})
	return err == nil && (status.Working > 0 || status.Clients > 0)
}

// Leave gives up the seat. An owner lets its model calls finish until drain is
// done, and with handOver it then starts a successor in the background.
func (s *Seat) Leave(drain context.Context, handOver bool) error {
	s.client.Close()
	return s.stepDown(drain, handOver)
}

// Suspend readies this process to be stopped: until Resume it is not the owner, and takes no lock that
// others would wait for. If runs or clients depend on its engine, a successor is started in the background.
func (s *Seat) Suspend(ctx context.Context) error {
	owned := s.Owns()
	if owned {
		if err := s.stepDown(ctx, s.Needed(ctx)); err != nil {
			return err
		}
	}
	s.attaching.Lock()
	s.ownedBeforeSuspend = owned
	return nil
}

// Resume follows a Suspend that succeeded. A process that was the owner is so again, if no other has become it.
func (s *Seat) Resume(ctx context.Context) error {
	owned := s.ownedBeforeSuspend
	s.attaching.Unlock()
	if !owned {
		return nil
	}
	return s.Claim(ctx)
}

func (s *Seat) stepDown(drain context.Context, handOver bool) error {
	s.mu.Lock()
	t := s.term
	s.mu.Unlock()
	if t == nil {
		return nil
	}
	handOver = handOver && !t.resigning.Load() // whoever asked it to stop has the say
	if err := s.resign(drain, t, handOver); err != nil || !handOver {
		return err
	}
	successor := s.folder
	successor.Settings.Overrides = nil // it inherits them
	link, err := successor.Summon(op.Operator)(context.WithoutCancel(drain))
	if err != nil {
		return err
	}
	return link.Close()
}
