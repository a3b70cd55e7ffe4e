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
	keptCalls    = 50
	keptVisitors = 50 // of those that have gone
)

// guestBook remembers who called what. It keeps no arguments, so there is nothing in it to redact.
type guestBook struct {
	mu       sync.Mutex
	count    int
	visitors []*op.Visitor
}

// arrive signs in a connection, until leave is called.
func (b *guestBook) arrive(from op.Origin) (v *op.Visitor, leave func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	v = b.add(from, op.ViaSocket)
	v.Connected = true
	return v, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		v.Connected, v.SeenAt = false, time.Now()
	}
}

func (b *guestBook) add(from op.Origin, via string) *op.Visitor {
	gone := 0
	for i, v := range slices.Backward(b.visitors) {
		if !v.Connected {
			if gone++; gone >= keptVisitors {
				b.visitors = slices.Delete(b.visitors, i, i+1)
			}
		}
	}
	b.count++
	v := &op.Visitor{ID: b.count, Name: from.Client, Via: via, Folder: from.Folder, Since: time.Now(), SeenAt: time.Now()}
	b.visitors = append(b.visitors, v)
	return v
}

func (b *guestBook) name(v *op.Visitor, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	v.Name = fmt.Sprintf("%.64s", cmp.Or(v.Name, name))
}

// begin notes a call. Callers that have no lasting connection are told apart by name and folder.
func (b *guestBook) begin(v *op.Visitor, via string, from op.Origin, operation string) (end func(err error)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if v == nil {
		if i := slices.IndexFunc(b.visitors, func(v *op.Visitor) bool { return v.Via == via && v.Name == from.Client && v.Folder == from.Folder }); i >= 0 {
			v = b.visitors[i]
		} else {
			v = b.add(from, via)
		}
	}
	v.Name, v.SeenAt, v.Total = from.Client, time.Now(), v.Total+1
	v.Folder = from.Folder
	number := v.Total
	v.Calls = append(v.Calls[max(0, len(v.Calls)-keptCalls+1):], op.Visit{Operation: operation, At: v.SeenAt, Open: true})
	return func(err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if i := len(v.Calls) - 1 - (v.Total - number); i >= 0 {
			call := &v.Calls[i]
			if call.Open, call.TookMS = false, time.Since(call.At).Milliseconds(); err != nil {
				call.Code = op.AsError(err, op.CodeInternal).Code
			}
		}
	}
}

// Visitors lists the agents that are connected, and then those that lately were, the newest first.
func (s *Server) Visitors() []op.Visitor {
	s.guests.mu.Lock()
	defer s.guests.mu.Unlock()
	var connected, others []op.Visitor
	for _, v := range slices.Backward(s.guests.visitors) {
		copied := *v
		if copied.Calls = slices.Clone(v.Calls); v.Connected {
			connected = append(connected, copied)
		} else {
			others = append(others, copied)
		}
	}
	return append(append([]op.Visitor{}, connected...), others...)
}
