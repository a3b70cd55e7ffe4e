package mcp

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"mimir/engine/op"
)

const (
	maxCallsPerClient      = 50
	maxDisconnectedClients = 50
)

// clientLog records which client called which operation. It keeps no arguments, so there is nothing in it to redact.
//
// mu guards the list and every client in it. Callers hold a client's pointer only to pass it back to the log.
type clientLog struct {
	mu      sync.Mutex
	lastID  int
	clients []*op.Client // the oldest first
}

// connect records a client on a socket. It counts as connected until disconnect is called.
func (l *clientLog) connect(from op.Origin) (client *op.Client, disconnect func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	client = l.addLocked(from, op.ViaSocket)
	client.Connected = true
	return client, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		client.Connected = false
		client.SeenAt = time.Now()
	}
}

// addLocked adds a client, and makes room for it by dropping the oldest of the disconnected clients.
func (l *clientLog) addLocked(from op.Origin, via string) *op.Client {
	disconnected := 0
	for i, client := range slices.Backward(l.clients) {
		if client.Connected {
			continue
		}
		disconnected++
		if disconnected >= maxDisconnectedClients {
			l.clients = slices.Delete(l.clients, i, i+1)
		}
	}

	l.lastID++
	now := time.Now()
	client := &op.Client{ID: l.lastID, Name: from.Client, Via: via, Folder: from.Folder, Since: now, SeenAt: now}
	l.clients = append(l.clients, client)
	return client
}

// findOrAddLocked returns the entry of a caller that has no lasting connection.
// Such callers are told apart by transport, name and folder.
func (l *clientLog) findOrAddLocked(from op.Origin, via string) *op.Client {
	for _, client := range l.clients {
		if client.Via == via && client.Name == from.Client && client.Folder == from.Folder {
			return client
		}
	}
	return l.addLocked(from, via)
}

// setDefaultName names a client that has no name yet.
func (l *clientLog) setDefaultName(client *op.Client, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	client.Name = fmt.Sprintf("%.64s", cmp.Or(client.Name, name))
}

// beginCall records the start of a call, and returns the function that records its end.
// client is nil for a caller that has no lasting connection.
func (l *clientLog) beginCall(client *op.Client, via string, from op.Origin, operation string) (end func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if client == nil {
		client = l.findOrAddLocked(from, via)
	}
	client.Name = from.Client
	client.Folder = from.Folder
	client.SeenAt = time.Now()
	client.Total++

	firstKept := max(0, len(client.Calls)-maxCallsPerClient+1)
	client.Calls = append(client.Calls[firstKept:], op.CallRecord{Operation: operation, At: client.SeenAt, Open: true})
	callNumber := client.Total
	return func(err error) { l.endCall(client, callNumber, err) }
}

// endCall records how a call ended, unless later calls have pushed it out of the log.
func (l *clientLog) endCall(client *op.Client, callNumber int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	laterCalls := client.Total - callNumber
	index := len(client.Calls) - 1 - laterCalls
	if index < 0 {
		return
	}
	call := &client.Calls[index]
	call.Open = false
	call.TookMS = time.Since(call.At).Milliseconds()
	if err != nil {
		call.Code = op.AsError(err, op.CodeInternal).Code
	}
}

// list returns copies of the connected clients and then of the disconnected clients, each group the newest first.
func (l *clientLog) list() []op.Client {
	l.mu.Lock()
	defer l.mu.Unlock()
	connected := []op.Client{}
	var disconnected []op.Client
	for _, client := range slices.Backward(l.clients) {
		copied := *client
		copied.Calls = slices.Clone(client.Calls)
		if client.Connected {
			connected = append(connected, copied)
		} else {
			disconnected = append(disconnected, copied)
		}
	}
	return append(connected, disconnected...)
}

// ClientRecords lists the agents that are connected, and then the agents that recently were, the newest first.
func (s *Server) ClientRecords() []op.Client { return s.clients.list() }
