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

// Record stores an event, or spools it if its agent would have to wait, or if it would overtake one in the spool.
func (v *Events) Record(ctx context.Context, e spool.Event) error {
	if v.IsBusy() || !v.Spool.IsEmpty() {
		e.Prompt = v.Filter.FilterAuthored(e.Prompt)
		e.Summary = v.Filter.FilterAuthored(e.Summary)
		return v.Spool.Put(e)
	}
	// If the hook gives up meanwhile it spools the event, whose id keeps it from being stored twice.
	return v.store(context.WithoutCancel(ctx), e)
}

func (v *Events) store(ctx context.Context, e spool.Event) error {
	from := op.Origin{Role: op.Agent, Client: e.Agent, Folder: e.Folder, Project: e.Project}
	session, err := v.Memory.StartSession(ctx, from, store.Session{ID: e.Session, Agent: e.Agent, AgentRef: e.Transcript})
	if e.Prompt != "" || e.Summary != "" {
		from.CallID = api.EventCallID(e.ID)
	}
	switch prompt := memory.TypedText(e.Prompt); {
	case err != nil:
	case memory.Clean(prompt) != "":
		_, err = v.Memory.SavePrompt(ctx, from, api.Draft{Content: prompt, Session: session.ID})
	case e.Summary != "" || e.Ended:
		_, err = v.Memory.Summarise(ctx, from, session.ID, e.Summary, e.Ended)
	}
	return err
}

// Drain stores the events in the spool. One that the store refuses for good is logged and dropped.
func (v *Events) Drain(ctx context.Context) {
	if v.Spool.IsEmpty() {
		return
	}
	v.draining.Lock()
	defer v.draining.Unlock()
	err := v.Spool.Drain(func(e spool.Event) error {
		err := v.store(ctx, e)
		if refusal, isRefusal := errors.AsType[*op.Error](err); isRefusal && !refusal.Transient {
			v.Log.Warn("an event of a hook was refused", "agent", e.Agent, "code", refusal.Code)
			return nil
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		v.Log.Error("the spooled events of hooks cannot be stored yet", "error", err)
	}
}

// Watch drains the spool now and then, until ctx is done.
func (v *Events) Watch(ctx context.Context) {
	const interval = 500 * time.Millisecond
	for tick := time.Tick(interval); ; {
		v.Drain(ctx)
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
