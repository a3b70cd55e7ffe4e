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
	"mimir/mcp/rest"
)

// A connection may have maxRecentCalls unanswered calls that began within recentCallAge. Older calls do not count:
// they are waiting for something, such as an approval.
const (
	maxRecentCalls = 16
	recentCallAge  = 250 * time.Millisecond
)

// serverConn is the server's end of one connection, and the transport that the SDK reads and writes.
// When its input ends it stays open until every call is answered, which the SDK's own transport would not.
//
// Before the SDK takes over, the connection answers pings and Mimir's hello itself. Only the hello changes from and
// isShortLived, so both are fixed by the time that the SDK's goroutines start.
type serverConn struct {
	*wire
	server       *Server
	from         op.Origin
	isShortLived bool            // the client is a hook, for example
	firstCall    jsonrpc.Message // read ahead of the SDK, and nil once the SDK has it

	mu       sync.Mutex
	inFlight map[any]time.Time // when each unanswered call began, by id; guarded by mu
	answered op.Signal         // notified after each response
}

// Connect implements sdk.Transport.
func (c *serverConn) Connect(context.Context) (sdk.Connection, error) { return c, nil }

// isLongLivedAgent reports whether the client is an agent that stays connected. Only such clients are counted.
func (c *serverConn) isLongLivedAgent() bool { return c.from.Role == op.Agent && !c.isShortLived }

// serve runs the connection until it ends.
func (c *serverConn) serve() error {
	server := c.server
	ctx := server.connections
	firstCall, err := c.awaitFirstCall(ctx)
	if err != nil {
		return err
	}
	c.firstCall = firstCall

	var options sdk.ServerSessionOptions
	if firstCall.Method != "initialize" && firstCall.Method != "server/discover" {
		// A script that pipes in a call with no handshake gets its answer too.
		options.State = &sdk.ServerSessionState{
			InitializeParams:  &sdk.InitializeParams{},
			InitializedParams: &sdk.InitializedParams{},
		}
	}

	record := server.recorderFor(op.ViaHook)
	var roots *clientRoots
	if c.isLongLivedAgent() {
		var disconnect func()
		record, disconnect = c.addToClientLog(firstCall)
		defer disconnect()
		if !server.options.IsWorkFolder(c.from.Folder) {
			roots = &clientRoots{isWorkFolder: server.options.IsWorkFolder}
		}
	}

	session, err := server.newToolServer(server.calls, c.from, roots, record).Connect(ctx, c, &options)
	if err != nil {
		return err
	}
	return session.Wait()
}

// addToClientLog records the client as connected, and returns the recorder of its calls.
func (c *serverConn) addToClientLog(firstCall *jsonrpc.Request) (record rest.CallRecorder, disconnect func()) {
	clients := &c.server.clients
	client, disconnect := clients.connect(c.from)
	var handshake sdk.InitializeParams
	if err := json.Unmarshal(firstCall.Params, &handshake); err == nil && handshake.ClientInfo != nil {
		clients.setDefaultName(client, handshake.ClientInfo.Name)
	}
	record = func(from op.Origin, operation string) func(error) {
		return clients.beginCall(client, op.ViaSocket, from, operation)
	}
	return record, disconnect
}

// awaitFirstCall answers any ping or hello that comes before MCP begins, and returns the first other call.
func (c *serverConn) awaitFirstCall(ctx context.Context) (*jsonrpc.Request, error) {
	for {
		message, err := c.wire.Read(ctx)
		if err != nil {
			return nil, err
		}
		request, isRequest := message.(*jsonrpc.Request)
		if !isRequest || !request.IsCall() {
			continue
		}
		switch request.Method {
		case "ping":
			err = c.wire.Write(ctx, &jsonrpc.Response{ID: request.ID, Result: json.RawMessage("{}")})
		case methodHello:
			err = c.answerHello(ctx, request)
		default:
			return request, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// answerHello takes the client's preferences and sends the Welcome. A client that is refused is told why,
// and the refusal is then returned, which ends the connection.
func (c *serverConn) answerHello(ctx context.Context, request *jsonrpc.Request) error {
	welcome := Welcome{Role: c.from.Role, PID: os.Getpid(), DataDir: c.server.options.DataDir}
	var hello Hello
	refusal := json.Unmarshal(request.Params, &hello)
	if refusal == nil {
		welcome.Notice, refusal = c.server.options.Greet(hello)
	}
	if refusal != nil {
		welcome.Refusal = op.AsError(refusal, op.CodeInvalidParams)
	}
	c.from = hello.Origin(c.from.Role)
	c.isShortLived = hello.Brief

	writeErr := c.wire.Write(ctx, &jsonrpc.Response{ID: request.ID, Result: jsonval.Encode(welcome)})
	return cmp.Or(writeErr, refusal)
}

// Read implements sdk.Connection.
func (c *serverConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	c.applyBackpressure()
	message, err := c.nextMessage(ctx)
	if err != nil {
		return nil, err
	}
	if request, isCall := expectsReply(message); isCall {
		c.mu.Lock()
		c.inFlight[request.ID.Raw()] = time.Now()
		c.mu.Unlock()
	}
	return message, nil
}

// nextMessage returns the call that was read ahead, and after that the messages on the wire. The client counts as
// connected from the first message until its input ends. The SDK stops at the first error, so the end of the input
// is held back until a client that is still reading has all its answers.
func (c *serverConn) nextMessage(ctx context.Context) (jsonrpc.Message, error) {
	if firstCall := c.firstCall; firstCall != nil {
		c.firstCall = nil
		c.changeAgentCount(1)
		return firstCall, nil
	}
	message, err := c.wire.Read(ctx)
	if err != nil {
		c.changeAgentCount(-1)
		if c.isPeerReading() {
			c.awaitAnswers()
		}
		return nil, err
	}
	return message, nil
}

// applyBackpressure holds back the next call, so that a client which stops reading cannot pile up replies.
func (c *serverConn) applyBackpressure() {
	for c.server.connections.Err() == nil {
		c.awaitWrite()
		recentCalls, revision := c.countRecentCalls()
		if recentCalls < maxRecentCalls {
			return
		}
		ctx, cancel := context.WithTimeout(c.server.connections, recentCallAge)
		c.answered.Wait(ctx, revision)
		cancel()
	}
}

// countRecentCalls also returns the revision of c.answered at the time of the count, so that no answer is missed.
func (c *serverConn) countRecentCalls() (count int, revision int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	revision = c.answered.Revision()
	for _, began := range c.inFlight {
		if time.Since(began) < recentCallAge {
			count++
		}
	}
	return count, revision
}

// Write implements sdk.Connection.
func (c *serverConn) Write(ctx context.Context, message jsonrpc.Message) error {
	err := c.wire.Write(ctx, message)
	if response, ok := message.(*jsonrpc.Response); ok {
		c.mu.Lock()
		delete(c.inFlight, response.ID.Raw())
		c.mu.Unlock()
		c.answered.Notify()
	}
	return err
}

func (c *serverConn) changeAgentCount(change int32) {
	if c.isLongLivedAgent() {
		c.server.connectedAgents.Add(change)
		c.server.options.OnClients()
	}
}

// awaitAnswers returns once every call is answered, or the server cuts its connections.
func (c *serverConn) awaitAnswers() {
	ctx := c.server.connections
	for ctx.Err() == nil {
		c.mu.Lock()
		revision := c.answered.Revision()
		unanswered := len(c.inFlight)
		c.mu.Unlock()
		if unanswered == 0 {
			return
		}
		c.answered.Wait(ctx, revision)
	}
}

func (c *serverConn) closeWhenAnswered() {
	c.awaitAnswers()
	_ = c.Close()
}
