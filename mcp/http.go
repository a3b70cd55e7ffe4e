package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/op"
	"mimir/mcp/rest"
)

const (
	// httpClientLifetime is how long a request counts as a connected agent, since HTTP
	// has no connection to count.
	httpClientLifetime = 10 * time.Minute
	sessionIdleTimeout = time.Hour
	maxHandshakeBytes  = 1 << 20
)

// ListenHTTP serves agents over Streamable HTTP on a loopback port, and returns
// the URL.
func (s *Server) ListenHTTP(port int, access Access) (string, error) {
	// No bridge resends these calls, so they answer as soon as the server closes.
	tools := s.newToolServer(s.accepting, op.Origin{Role: op.Agent}, nil, s.recorderFor(op.ViaHTTP))
	routes := http.NewServeMux()
	routes.Handle("/mcp", s.countAsClient(newStreamableHandler(tools)))
	guardedRoutes := rest.Handler(s.options.Registry, rest.GuardedRoutes, access.isAuthorized, s.recorderFor(op.ViaRoutes))
	routes.Handle("/api/", s.countAsClient(s.cancelOnClose(guardedRoutes)))
	closeSessions := func() { s.closeSessions(tools) }
	url, err := s.listenOnPort(port, requireAccess(access.isAuthorized, routes), closeSessions)
	if err != nil {
		return "", err
	}
	return url + "/mcp", nil
}

// closeSessions ends a server's HTTP sessions, whose open streams would hold up the shutdown.
func (s *Server) closeSessions(server *sdk.Server) {
	for session := range server.Sessions() {
		if session.ID() != "" {
			s.goroutines.Go(func() { _ = session.Close() })
		}
	}
}

// ListenREST serves the operations that have a route on a loopback port, and
// returns the URL. Mimir's own user needs the token for only some of them.
func (s *Server) ListenREST(port int, access Access) (string, error) {
	routes := rest.Handler(s.options.Registry, rest.UnguardedRoutes, access.isAuthorized, s.recorderFor(op.ViaRoutes))
	return s.listenOnPort(port, requireAccess(access.isAuthenticated, s.countAsClient(routes)), func() {})
}

// ListenRESTSocket serves the routes of ListenREST that need no token, on a Unix socket that only this user can open.
func (s *Server) ListenRESTSocket(path string) error {
	listener, err := s.listenOnSocket(path)
	if err != nil {
		return err
	}
	routes := rest.Handler(s.options.Registry, rest.UnguardedRoutes, Access{}.isAuthorized, s.recorderFor(op.ViaRoutes))
	s.serveHTTP(listener, s.countAsClient(routes), func() {})
	return nil
}

// recorderFor returns the recorder for callers that have no lasting connection.
func (s *Server) recorderFor(via string) rest.CallRecorder {
	return func(from op.Origin, operation string) func(error) {
		return s.clients.beginCall(nil, via, from, operation)
	}
}

func (s *Server) listenOnPort(port int, handler http.Handler, onClose func()) (string, error) {
	listener, err := new(net.ListenConfig).Listen(s.accepting, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return "", err
	}
	s.serveHTTP(listener, rejectWebPages(handler), onClose)
	return "http://" + listener.Addr().String(), nil
}

// serveHTTP serves in the background until the server closes, and calls onClose just before it shuts down.
func (s *Server) serveHTTP(listener net.Listener, handler http.Handler, onClose func()) {
	server := &http.Server{
		Handler:           handler,
		ConnContext:       withPeerLookup,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.options.Log.Handler(), slog.LevelDebug),
	}
	s.goroutines.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.options.Log.Error("an HTTP listener stopped", "error", err)
		}
	})
	s.goroutines.Go(func() {
		<-s.accepting.Done()
		ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		onClose()
		if err := server.Shutdown(ctx); err != nil {
			_ = server.Close()
		}
	})
}

// newStreamableHandler serves MCP's Streamable HTTP. A client that asks for a session gets one, which carries its
// name and its cancellations. Any other request is served statelessly, so a client whose session ended with an
// earlier owner notices nothing.
func newStreamableHandler(tools *sdk.Server) http.Handler {
	getServer := func(*http.Request) *sdk.Server { return tools }
	stateful := sdk.NewStreamableHTTPHandler(getServer, &sdk.StreamableHTTPOptions{
		SessionTimeout:      sessionIdleTimeout,
		MaxRequestBodyBytes: maxRequestBytes,
	})
	stateless := sdk.NewStreamableHTTPHandler(getServer, &sdk.StreamableHTTPOptions{
		Stateless:                    true,
		PropagateRequestCancellation: true,
		MaxRequestBodyBytes:          maxRequestBytes,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if belongsToSession(r, tools) {
			stateful.ServeHTTP(w, r)
		} else {
			stateless.ServeHTTP(w, r)
		}
	})
}

// belongsToSession reports whether a request starts a session, or names a session that the server has.
func belongsToSession(r *http.Request, server *sdk.Server) bool {
	id := r.Header.Get("Mcp-Session-Id")
	if id == "" {
		return isInitialize(r)
	}
	for session := range server.Sessions() {
		if session.ID() == id {
			return true
		}
	}
	return false
}

// isInitialize reports whether a request is MCP's initialize. It leaves the body to be read again.
func isInitialize(r *http.Request) bool {
	var consumed bytes.Buffer
	var message struct{ Method string }
	decoder := json.NewDecoder(io.TeeReader(io.LimitReader(r.Body, maxHandshakeBytes), &consumed))
	_ = decoder.Decode(&message) // the SDK refuses a body that is not JSON
	r.Body = io.NopCloser(io.MultiReader(&consumed, r.Body))
	return message.Method == "initialize"
}

// cancelOnClose ends the requests that wait or stream once the server closes.
func (s *Server) cancelOnClose(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		stop := context.AfterFunc(s.accepting, cancel)
		defer stop()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// countAsClient notes the time of each request, so that HTTP counts as one connected agent for a while.
func (s *Server) countAsClient(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wasCounted := s.hasRecentHTTPRequest()
		s.lastHTTPRequest.Store(new(time.Now()))
		if !wasCounted {
			s.options.OnClients()
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) hasRecentHTTPRequest() bool {
	last := s.lastHTTPRequest.Load()
	return last != nil && time.Since(*last) < httpClientLifetime
}
