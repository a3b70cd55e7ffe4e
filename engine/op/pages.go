package op

import (
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

const (
	// maxHeldBytes bounds the replies that are held. The newest is held whatever its size.
	maxHeldBytes = 32 << 20
	// heldFor is how long a reply is held after it was last read.
	heldFor = 30 * time.Minute
)

// Span is a stretch of a reply's JSON.
type Span struct {
	Start, End int
	// Kind says how to read it, for whoever made it.
	Kind byte
}

// Pages holds the replies that were too large to send whole, so that their rest can be read without running the
// operation again. It holds them in memory only. Its zero value is ready, and it is safe for concurrent use.
type Pages struct {
	mu   sync.Mutex
	held []*heldReply // the one that was read last is at the end
}

type heldReply struct {
	id, operation, json string
	spans               map[string]Span // by token
	expiry              *time.Timer
}

var replySeed = maphash.MakeSeed()

// Hold keeps a reply, and returns a token for each of its spans. The same reply gets the same tokens, so that
// an agent that goes in circles is still noticed.
func (p *Pages) Hold(operation, json string, spans []Span) []string {
	id := fmt.Sprintf("%016x", maphash.Comparable(replySeed, [2]string{operation, json}))
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := p.find(id)
	if reply == nil {
		reply = &heldReply{id: id, operation: operation, json: json, spans: map[string]Span{}}
		reply.expiry = time.AfterFunc(heldFor, func() { p.expire(id) })
	}
	p.renew(reply)
	tokens := make([]string, len(spans))
	for i, span := range spans {
		tokens[i] = fmt.Sprintf("%s-%x-%x", reply.id, span.Start, span.Kind)
		reply.spans[tokens[i]] = span
	}
	return tokens
}

// MaxTokenBytes is the most that a token of Hold takes.
const MaxTokenBytes = 16 + 1 + 8 + 1 + 2

// Read returns the reply and the span that a token stands for.
func (p *Pages) Read(operation, token string) (json string, span Span, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, reply := range p.held {
		if span, found := reply.spans[token]; found && reply.operation == operation {
			p.renew(reply)
			return reply.json, span, true
		}
	}
	return "", Span{}, false
}

// Forget drops every reply.
func (p *Pages) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, reply := range p.held {
		reply.expiry.Stop()
	}
	p.held = nil
}

func (p *Pages) find(id string) *heldReply {
	for _, reply := range p.held {
		if reply.id == id {
			return reply
		}
	}
	return nil
}

// renew makes a reply the last to go, and drops the oldest ones until the rest are within the limit.
func (p *Pages) renew(reply *heldReply) {
	reply.expiry.Reset(heldFor)
	p.held = append(slices.DeleteFunc(p.held, func(other *heldReply) bool { return other == reply }), reply)
	size := 0
	for _, held := range p.held {
		size += len(held.json)
	}
	for size > maxHeldBytes && len(p.held) > 1 {
		size -= len(p.held[0].json)
		p.held[0].expiry.Stop()
		p.held = slices.Delete(p.held, 0, 1)
	}
}

func (p *Pages) expire(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = slices.DeleteFunc(p.held, func(reply *heldReply) bool { return reply.id == id })
}
