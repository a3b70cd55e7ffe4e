package mcp

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"mimir/engine/op"
)

// shutdownGrace is how long the calls in flight get to answer when the server stops.
const shutdownGrace = 2 * time.Second

// Options is what a Server works with.
type Options struct {
	Registry *op.Registry
	Version  string
	DataDir  string
	Log      *slog.Logger
	// Toolsets are listed for an agent that names no toolsets itself. Empty means all toolsets.
	Toolsets []string
	// Greet may refuse a client, or give it a notice.
	Greet func(Hello) (notice string, err error)
	// OnClients is called when the number of connected agents changes.
	OnClients func()
	// IsWorkFolder reports whether a folder can be a client's working folder.
	// A client that started in any other folder is asked for its roots.
	IsWorkFolder func(path string) bool
}

// Server publishes a registry's operations as MCP tools.
type Server struct {
	options         Options
	connectedAgents atomic.Int32
	lastHTTPRequest atomic.Pointer[time.Time]
	goroutines      sync.WaitGroup
	clients         clientLog

	// The server closes in three stages, in this order.
	accepting   lifetime // when it ends, the listeners close and requests over HTTP reply with what they have
	calls       lifetime // when it ends, the calls that wait on sockets reply with what they have
	connections lifetime // when it ends, every connection is cut
}

// lifetime is a context together with the function that ends it.
type lifetime struct {
	context.Context
	end context.CancelFunc
}

func newLifetime() lifetime {
	ctx, cancel := context.WithCancel(context.Background())
	return lifetime{Context: ctx, end: cancel}
}

// NewServer returns a server that listens nowhere yet.
func NewServer(options Options) *Server {
	return &Server{options: options, accepting: newLifetime(), calls: newLifetime(), connections: newLifetime()}
}

// Clients counts the connected agents. All recent requests over HTTP together count as one agent.
func (s *Server) Clients() int {
	if s.hasRecentHTTPRequest() {
		return int(s.connectedAgents.Load()) + 1
	}
	return int(s.connectedAgents.Load())
}

// listenOnSocket makes a Unix socket that only this user can open.
func (s *Server) listenOnSocket(path string) (net.Listener, error) {
	if s.isStaleSocket(path) {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	umask := syscall.Umask(0o177) // a chmod afterwards would leave a moment in which others can connect
	defer syscall.Umask(umask)
	return new(net.ListenConfig).Listen(s.accepting, "unix", path)
}

// isStaleSocket reports whether path is a socket on which nobody listens. No other file is ever replaced.
func (s *Server) isStaleSocket(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := new(net.Dialer).DialContext(s.accepting, "unix", path)
	if err != nil {
		return true
	}
	_ = conn.Close()
	return false
}

// Listen serves one role on a Unix socket that only this user can open.
func (s *Server) Listen(path string, role op.Role) error {
	listener, err := s.listenOnSocket(path)
	if err != nil {
		return err
	}
	s.goroutines.Go(func() {
		<-s.accepting.Done()
		_ = listener.Close()
	})
	s.goroutines.Go(func() { s.accept(listener, role) })
	return nil
}

func (s *Server) accept(listener net.Listener, role op.Role) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // most likely out of file descriptors, which is temporary
			s.options.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		s.goroutines.Go(func() { s.Serve(conn, conn, op.Origin{Role: role}) })
	}
}

// Serve serves one connection until its input ends and every call on it has
// been answered, or the server closes.
func (s *Server) Serve(in io.ReadCloser, out io.Writer, from op.Origin) {
	conn := &serverConn{wire: newWire(in, out, maxRequestBytes), server: s, from: from, inFlight: map[any]time.Time{}}
	defer conn.Close()
	stopCutting := context.AfterFunc(s.connections, func() { _ = conn.Close() })
	defer stopCutting()
	stopDraining := context.AfterFunc(s.calls, conn.closeWhenAnswered)
	defer stopDraining()

	if err := conn.serve(); err != nil && !errors.Is(err, io.EOF) {
		s.options.Log.Debug("a connection ended", "error", err)
	}
}

// Close stops serving. With answerCalls, the calls that wait reply with what they have.
// Without it they are cut off, so that bridges send them to the next owner.
func (s *Server) Close(answerCalls bool) {
	s.accepting.end()
	if answerCalls {
		deadline := time.AfterFunc(shutdownGrace, s.connections.end)
		defer deadline.Stop()
		s.calls.end()
	} else {
		s.connections.end()
	}
	s.goroutines.Wait()
	s.calls.end()
	s.connections.end()
}
