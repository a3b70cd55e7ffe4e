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
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/op"
	"mimir/mcp/rest"
)

const (
	// httpPresence is how long a request counts as a connected agent, since HTTP
	// has no connection to count.
	httpPresence      = 10 * time.Minute
	idleSession       = time.Hour
	maxHandshakeBytes = 1 << 20
)

// ListenHTTP serves agents over Streamable HTTP on a loopback port, and returns
// the URL.
func (s *Server) ListenHTTP(port int, access Access) (string, error) {
	// No bridge resends these calls, so they answer as soon as the server closes.
	tools := s.tools(s.accepting, op.Origin{Role: op.Agent}, nil, s.noter(op.ViaHTTP))
	routes := http.NewServeMux()
	routes.Handle("/mcp", s.counted(streamable(tools)))
	executions := rest.Handler(s.options.Registry, true, access.granted, s.noter(op.ViaRoutes))
	routes.Handle("/api/", s.counted(s.ending(executions)))
	url, err := s.listenOnPort(port, requiring(access.granted, routes), func() {
		for session := range tools.Sessions() { // a session's open stream would hold up the shutdown
			if session.ID() != "" {
				s.goroutines.Go(func() { _ = session.Close() })
			}
		}
	})
	if err != nil {
		return "", err
	}
	return url + "/mcp", nil
}

// ListenREST serves the operations that have a route on a loopback port, and
// returns the URL. Mimir's own user needs the token for only some of them.
func (s *Server) ListenREST(port int, access Access) (string, error) {
	routes := rest.Handler(s.options.Registry, false, access.granted, s.noter(op.ViaRoutes))
	return s.listenOnPort(port, requiring(access.admitted, s.counted(routes)), func() {})
}

// ListenRESTSocket serves the routes of ListenREST that need no token, on a Unix socket that only this user can open.
func (s *Server) ListenRESTSocket(path string) error {
	listener, err := s.listenOnSocket(path)
	if err != nil {
		return err
	}
	routes := rest.Handler(s.options.Registry, false, Access{}.granted, s.noter(op.ViaRoutes))
	s.serveHTTP(listener, s.counted(routes), func() {})
	return nil
}

func (s *Server) noter(via string) rest.Noter {
	return func(from op.Origin, operation string) func(error) { return s.guests.begin(nil, via, from, operation) }
}

func (s *Server) listenOnPort(port int, handler http.Handler, onClose func()) (string, error) {
	listener, err := new(net.ListenConfig).Listen(s.accepting, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return "", err
	}
	s.serveHTTP(listener, local(handler), onClose)
	return "http://" + listener.Addr().String(), nil
}

func (s *Server) serveHTTP(listener net.Listener, handler http.Handler, onClose func()) {
	server := &http.Server{
		Handler: handler, ConnContext: withPeer, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelDebug),
	}
	s.goroutines.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.options.Log.Error("an HTTP listener stopped", "error", err)
		}
	})
	s.goroutines.Go(func() {
		<-s.accepting.Done()
		ctx, cancel := context.WithTimeout(context.Background(), lastReplies)
		defer cancel()
		onClose()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
}

// streamable gives a session to a client that asks for one, which carries its
// name and its cancellations. Any other request is served by itself, and so a
// client whose session went with an earlier owner notices nothing.
func streamable(tools *sdk.Server) http.Handler {
	handler := func(options sdk.StreamableHTTPOptions) http.Handler {
		options.MaxRequestBodyBytes = maxRequestBytes
		return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, &options)
	}
	inSession := handler(sdk.StreamableHTTPOptions{SessionTimeout: idleSession})
	byItself := handler(sdk.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id := r.Header.Get("Mcp-Session-Id"); id == "" && initializes(r) || id != "" && hasSession(tools, id) {
			inSession.ServeHTTP(w, r)
		} else {
			byItself.ServeHTTP(w, r)
		}
	})
}

func hasSession(server *sdk.Server, id string) bool {
	return slices.ContainsFunc(slices.Collect(server.Sessions()), func(session *sdk.ServerSession) bool { return session.ID() == id })
}

// initializes looks into a request's body, and leaves it to be read again.
func initializes(r *http.Request) bool {
	var start bytes.Buffer
	var message struct{ Method string }
	_ = json.NewDecoder(io.TeeReader(io.LimitReader(r.Body, maxHandshakeBytes), &start)).Decode(&message) // the SDK refuses what is not JSON
	r.Body = io.NopCloser(io.MultiReader(&start, r.Body))
	return message.Method == "initialize"
}

// ending ends the requests that wait or stream once the server closes.
func (s *Server) ending(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.accepting, cancel)()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *Server) counted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		known := s.heardOverHTTP()
		if s.lastRequest.Store(new(time.Now())); !known {
			s.options.OnClients()
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) heardOverHTTP() bool {
	last := s.lastRequest.Load()
	return last != nil && time.Since(*last) < httpPresence
}
