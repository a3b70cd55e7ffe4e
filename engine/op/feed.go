package op

import (
	"context"
	"sync"
	"time"
)

// epoch starts this process's revisions above those of every earlier one, so
// that a watcher who outlives an owner never takes new for seen.
var epoch = time.Now().UnixMicro()

// Signal counts changes and wakes whoever waits for the next one. Changes
// coalesce: it is a cue to read again, never the data. The zero value is ready.
type Signal struct {
	mu       sync.Mutex
	revision int64
	next     chan struct{} // nil while nobody waits, which keeps Notify cheap
}

// Notify records a change.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision++
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Revision returns a number, never zero, that differs after each change.
func (s *Signal) Revision() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return epoch + s.revision
}

// Wait returns once the revision is other than seen, or ctx is done.
func (s *Signal) Wait(ctx context.Context, seen int64) {
	s.mu.Lock()
	if epoch+s.revision != seen {
		s.mu.Unlock()
		return
	}
	if s.next == nil {
		s.next = make(chan struct{})
	}
	next := s.next
	s.mu.Unlock()
	select {
	case <-next:
	case <-ctx.Done():
	}
}

// Topic names something that a reader may be showing.
type Topic string

// The topics of the change feed.
const (
	TopicRuns      Topic = "runs"
	TopicApprovals Topic = "approvals"
	TopicGraphs    Topic = "graphs"
	TopicStatus    Topic = "status"
	TopicMemory    Topic = "memory"
	TopicSessions  Topic = "sessions" // their events and activities; their records are memory
	TopicFolders   Topic = "folders"
	TopicScripts   Topic = "scripts"
)

// Topics lists every topic.
func Topics() []Topic {
	return []Topic{
		TopicRuns, TopicApprovals, TopicGraphs, TopicStatus, TopicMemory, TopicSessions, TopicFolders, TopicScripts,
	}
}

// Feed tells readers which topics to read again. The zero value is ready.
type Feed struct {
	mu      sync.Mutex
	changes Signal
	last    map[Topic]int64
}

// Publish records that the topic has changed.
func (f *Feed) Publish(topic Topic) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last == nil {
		f.last = map[Topic]int64{}
	}
	f.changes.Notify()
	f.last[topic] = f.changes.Revision()
}

// Wait blocks until something changes after revision seen, or ctx is done. It
// returns the topics that did, which is all of them for a revision from before
// this process, and the revision to pass next.
func (f *Feed) Wait(ctx context.Context, seen int64) ([]Topic, int64) {
	f.changes.Wait(ctx, seen)
	f.mu.Lock()
	defer f.mu.Unlock()
	if seen < epoch || seen > f.changes.Revision() {
		return Topics(), f.changes.Revision()
	}
	var changed []Topic
	for topic, revision := range f.last {
		if revision > seen {
			changed = append(changed, topic)
		}
	}
	return changed, f.changes.Revision()
}
