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

// lastReplies is how long the calls in flight get to answer when the server stops.
const lastReplies = 2 * time.Second

// Options is what a Server works with.
type Options struct {
	Registry *op.Registry
	Version  string
	DataDir  string
	Log      *slog.Logger
	// Toolsets are listed for an agent that asks for none. Empty is all of them.
	Toolsets []string
	// Greet may refuse a client, or give it a notice.
	Greet func(Hello) (notice string, err error)
	// OnClients is called when the number of connected agents changes.
	OnClients func()
	// IsWorkFolder says whether a client works in a folder. One that started elsewhere is asked for its roots.
	IsWorkFolder func(path string) bool
}

// Server publishes a registry's operations as MCP tools.
type Server struct {
	options     Options
	agents      atomic.Int32
	lastRequest atomic.Pointer[time.Time] // over HTTP
	goroutines  sync.WaitGroup
	guests      guestBook

	// The three stages of closing, in order.
	accepting, calls, connections lifetime
}

type lifetime struct {
	context.Context
	end context.CancelFunc
}

func newLifetime() lifetime {
	ctx, cancel := context.WithCancel(context.Background())
	return lifetime{ctx, cancel}
}

// NewServer returns a server that listens nowhere yet.
func NewServer(options Options) *Server {
	return &Server{options: options, accepting: newLifetime(), calls: newLifetime(), connections: newLifetime()}
}

// Clients counts the connected agents, and those that lately used HTTP as one.
func (s *Server) Clients() int {
	if s.heardOverHTTP() {
		return int(s.agents.Load()) + 1
	}
	return int(s.agents.Load())
}

// listenOnSocket makes a Unix socket that only this user can open. It replaces a dead socket, and nothing else.
func (s *Server) listenOnSocket(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := new(net.Dialer).DialContext(s.accepting, "unix", path); err == nil {
			_ = conn.Close()
		} else if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	umask := syscall.Umask(0o177) // a chmod afterwards would leave a moment in which others can connect
	defer syscall.Umask(umask)
	return new(net.ListenConfig).Listen(s.accepting, "unix", path)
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
		if err != nil { // most likely out of descriptors, which passes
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
	session := &session{wire: newWire(in, out, maxRequestBytes), server: s, from: from, open: map[any]time.Time{}}
	defer session.Close()
	defer context.AfterFunc(s.connections, func() { _ = session.Close() })()
	defer context.AfterFunc(s.calls, session.closeWhenAnswered)()
	if err := session.run(); err != nil && !errors.Is(err, io.EOF) {
		s.options.Log.Debug("a connection ended", "error", err)
	}
}

// Close stops serving. With answer, the calls that wait reply with what they
// have; without it they are cut off, so that bridges send them to the next owner.
func (s *Server) Close(answer bool) {
	s.accepting.end()
	if answer {
		defer time.AfterFunc(lastReplies, s.connections.end).Stop()
		s.calls.end()
	} else {
		s.connections.end()
	}
	s.goroutines.Wait()
	s.calls.end()
	s.connections.end()
}
