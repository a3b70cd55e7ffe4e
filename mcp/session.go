package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// A connection may have mostFresh calls that began within freshFor. Older ones
// do not count: they wait for something, such as an approval.
const mostFresh, freshFor = 16, 250 * time.Millisecond

// session is the server's end of one connection. At the end of its input it
// holds on until every call is answered, which the SDK would not.
type session struct {
	*wire
	server *Server
	from   op.Origin
	brief  bool            // it is a hook, and no client to count
	first  jsonrpc.Message // read ahead of the SDK

	mu       sync.Mutex
	open     map[any]time.Time // when each call in flight began, by id
	answered op.Signal
}

func (s *session) Connect(context.Context) (sdk.Connection, error) { return s, nil }

func (s *session) run() error {
	ctx := s.server.connections
	first, err := s.awaitFirstCall(ctx)
	if err != nil {
		return err
	}
	s.first = first
	var options sdk.ServerSessionOptions
	if first.Method != "initialize" && first.Method != "server/discover" {
		// A script that pipes in a bare call gets its answer too.
		options.State = &sdk.ServerSessionState{InitializeParams: &sdk.InitializeParams{}, InitializedParams: &sdk.InitializedParams{}}
	}
	note := s.server.noter(op.ViaHook)
	if s.from.Role == op.Agent && !s.brief {
		visitor, leave := s.server.guests.arrive(s.from)
		defer leave()
		var handshake sdk.InitializeParams
		if json.Unmarshal(first.Params, &handshake) == nil && handshake.ClientInfo != nil {
			s.server.guests.name(visitor, handshake.ClientInfo.Name)
		}
		note = func(from op.Origin, operation string) func(error) {
			return s.server.guests.begin(visitor, op.ViaSocket, from, operation)
		}
	}
	var roots *clientRoots
	if s.from.Role == op.Agent && !s.brief && !s.server.options.IsWorkFolder(s.from.Folder) {
		roots = &clientRoots{isWorkFolder: s.server.options.IsWorkFolder}
	}
	connected, err := s.server.tools(s.server.calls, s.from, roots, note).Connect(ctx, s, &options)
	if err != nil {
		return err
	}
	return connected.Wait()
}

// awaitFirstCall answers what may come before MCP begins, and returns what begins it.
func (s *session) awaitFirstCall(ctx context.Context) (*jsonrpc.Request, error) {
	for {
		message, err := s.wire.Read(ctx)
		if err != nil {
			return nil, err
		}
		request, ok := message.(*jsonrpc.Request)
		switch {
		case !ok || !request.IsCall():
		case request.Method == "ping":
			err = s.wire.Write(ctx, &jsonrpc.Response{ID: request.ID, Result: json.RawMessage("{}")})
		case request.Method == methodHello:
			err = s.greet(ctx, request)
		default:
			return request, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *session) greet(ctx context.Context, request *jsonrpc.Request) error {
	var hello Hello
	welcome := Welcome{Role: s.from.Role, PID: os.Getpid(), DataDir: s.server.options.DataDir}
	refusal := json.Unmarshal(request.Params, &hello)
	if refusal == nil {
		welcome.Notice, refusal = s.server.options.Greet(hello)
	}
	if s.from, s.brief = hello.Origin(s.from.Role), hello.Brief; refusal != nil {
		welcome.Refusal = op.AsError(refusal, op.CodeInvalidParams)
	}
	return cmp.Or(s.wire.Write(ctx, &jsonrpc.Response{ID: request.ID, Result: jsonval.Encode(welcome)}), refusal)
}

func (s *session) Read(ctx context.Context) (message jsonrpc.Message, err error) {
	s.pace()
	if message, s.first = s.first, nil; message != nil {
		s.count(1)
	} else if message, err = s.wire.Read(ctx); err != nil {
		if s.count(-1); s.peerListens() {
			s.awaitAnswers()
		}
		return nil, err
	}
	if request, ok := expectsReply(message); ok {
		s.mu.Lock()
		s.open[request.ID.Raw()] = time.Now()
		s.mu.Unlock()
	}
	return message, nil
}

// pace holds back the next call, so that a client which stops reading cannot pile up replies.
func (s *session) pace() {
	for s.server.connections.Err() == nil {
		s.awaitWrite()
		s.mu.Lock()
		seen, fresh := s.answered.Revision(), 0
		for _, began := range s.open {
			if time.Since(began) < freshFor {
				fresh++
			}
		}
		s.mu.Unlock()
		if fresh < mostFresh {
			return
		}
		ctx, cancel := context.WithTimeout(s.server.connections, freshFor)
		s.answered.Wait(ctx, seen)
		cancel()
	}
}

func (s *session) Write(ctx context.Context, message jsonrpc.Message) error {
	err := s.wire.Write(ctx, message)
	if response, ok := message.(*jsonrpc.Response); ok {
		s.mu.Lock()
		delete(s.open, response.ID.Raw())
		s.mu.Unlock()
		s.answered.Notify()
	}
	return err
}

func (s *session) count(change int32) {
	if s.from.Role == op.Agent && !s.brief {
		s.server.agents.Add(change)
		s.server.options.OnClients()
	}
}

func (s *session) awaitAnswers() {
	for ctx := s.server.connections; ctx.Err() == nil; {
		s.mu.Lock()
		seen, open := s.answered.Revision(), len(s.open)
		s.mu.Unlock()
		if open == 0 {
			return
		}
		s.answered.Wait(ctx, seen)
	}
}

func (s *session) closeWhenAnswered() {
	s.awaitAnswers()
	_ = s.Close()
}
