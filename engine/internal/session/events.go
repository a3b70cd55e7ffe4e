// Package session records what coding agents do in their sessions, as their hooks report it.
package session

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/session/spool"
	"mimir/engine/op"
	"mimir/store"
)

// Events records what agents' hooks report, in the order in which they report it.
type Events struct {
	Memory *memory.Memory
	Filter *secret.Filter
	Spool  spool.Spool
	Log    *slog.Logger
	// IsBusy reports that long work may hold up the store's writes.
	IsBusy func() bool

	draining sync.Mutex
}

// Record stores an event. It spools the event instead if the agent would have to wait for the store, or if earlier
// events are still in the spool.
func (e *Events) Record(ctx context.Context, event spool.Event) error {
	if e.IsBusy() || !e.Spool.IsEmpty() {
		event.Prompt = e.Filter.FilterAuthored(event.Prompt)
		event.Summary = e.Filter.FilterAuthored(event.Summary)
		return e.Spool.Put(event)
	}
	// A hook that gives up waiting spools the event. The event's id keeps it from being stored twice.
	return e.store(context.WithoutCancel(ctx), event)
}

func (e *Events) store(ctx context.Context, event spool.Event) error {
	from := op.Origin{Role: op.Agent, Client: event.Agent, Folder: event.Folder, Project: event.Project}
	reported := store.Session{ID: event.Session, Agent: event.Agent, AgentRef: event.Transcript}
	session, err := e.Memory.StartSession(ctx, from, reported)
	if err != nil {
		return err
	}

	if event.Prompt != "" || event.Summary != "" {
		from.CallID = api.EventCallID(event.ID)
	}
	prompt := memory.TypedText(event.Prompt)
	switch {
	case memory.Clean(prompt) != "":
		_, err = e.Memory.SavePrompt(ctx, from, api.Draft{Content: prompt, Session: session.ID})
	case event.Summary != "" || event.Ended:
		_, err = e.Memory.Summarise(ctx, from, session.ID, event.Summary, event.Ended)
	}
	return err
}

// Drain stores the events in the spool. An event that the store refuses permanently is logged and dropped.
func (e *Events) Drain(ctx context.Context) {
	if e.Spool.IsEmpty() {
		return
	}
	e.draining.Lock()
	defer e.draining.Unlock()
	err := e.Spool.Drain(func(event spool.Event) error {
		err := e.store(ctx, event)
		if refusal, isRefusal := errors.AsType[*op.Error](err); isRefusal && !refusal.Transient {
			e.Log.Warn("an event of a hook was refused", "agent", event.Agent, "code", refusal.Code)
			return nil
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		e.Log.Error("the spooled events of hooks cannot be stored yet", "error", err)
	}
}

// Watch drains the spool at intervals, until ctx is done.
func (e *Events) Watch(ctx context.Context) {
	const interval = 500 * time.Millisecond
	tick := time.Tick(interval)
	for {
		e.Drain(ctx)
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
