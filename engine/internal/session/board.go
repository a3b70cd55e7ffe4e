// Package session is the board: it records what coding agents do in their sessions, knows what each is doing now, and
// acts on them in their terminals.
//
// The activity of a session follows from its events. Hooks report most of them. The rest come from watching the agent's
// process, and from probing the agents whose hooks are silent about some things.
package session

import (
	"context"
	"log/slog"
	"strings"
	"sync"

	"mimir/engine/api"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/session/spool"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
	"mimir/store"
)

const summaryBytes = 200

// Board is the sessions of one store.
type Board struct {
	Store     *store.Store
	Feed      *op.Feed
	Memory    *memory.Memory
	Approvals *approval.Queue
	Filter    *secret.Filter
	Secrets   workspace.Secrets
	Spool     spool.Spool
	Log       *slog.Logger
	// IsBusy reports that long work may hold up the store's writes.
	IsBusy func() bool
	// Announce is told of a session that has ended its turn or has failed. It returns at once.
	Announce func(api.Session)

	draining sync.Mutex
	folders  changedFolders
	// driven has the *Driven of each session that a step has open, by id. driving is held while one is added.
	driven  sync.Map
	driving sync.Mutex
	// typing is held while a message is typed, so that the keys of two messages do not mix.
	typing sync.Mutex
}

// List lists sessions, the last active first.
func (b *Board) List(ctx context.Context, filter api.SessionFilter) ([]api.Session, error) {
	sessions, err := b.Memory.Sessions(ctx, filter, summaryBytes)
	if err != nil {
		return nil, err
	}
	blockers := b.Approvals.Blockers()
	for i := range sessions {
		b.addBlocker(ctx, &sessions[i], blockers)
	}
	return sessions, nil
}

// Describe returns the sessions that have some ids, in no order, and without their summaries.
func (b *Board) Describe(ctx context.Context, ids []string) ([]api.Session, error) {
	rows, err := b.Store.SessionsByID(ctx, ids)
	if err != nil {
		return nil, err
	}
	sessions, err := b.Memory.Describe(ctx, rows)
	blockers := b.Approvals.Blockers()
	for i := range sessions {
		sessions[i].Summary = ""
		b.addBlocker(ctx, &sessions[i], blockers)
	}
	return sessions, err
}

// Find returns the session that has an id, or a part of that id.
func (b *Board) Find(ctx context.Context, from op.Origin, id string) (api.Session, error) {
	if strings.TrimSpace(id) == "" {
		return api.Session{}, op.Errorf(op.CodeInvalidParams, "name the session; `mimir-tui sessions list` shows the ids")
	}
	id, err := b.Memory.ResolveSession(ctx, from, id)
	if err != nil {
		return api.Session{}, err
	}
	s, err := b.Memory.Session(ctx, id)
	b.addBlocker(ctx, &s, b.Approvals.Blockers())
	return s, err
}

// addBlocker makes a session that has a pending request blocked, whatever its events say.
func (b *Board) addBlocker(ctx context.Context, s *api.Session, blockers map[string]approval.Blocker) {
	blocker, isBlocked := blockers[s.ID]
	if d, isDriven := b.drivenSession(s.ID); isDriven && !isBlocked {
		blocker, isBlocked = d.blocker(ctx)
	}
	if !isBlocked || s.Activity == api.ActivityEnded {
		return
	}
	s.Activity = api.ActivityBlocked
	s.Cause = api.EventWaiting
	s.ChangedAt = blocker.Since
	s.Approval = blocker.Approval
	// The stored request has its secrets masked. If it cannot be read, the last action stands in for it.
	if asked, err := b.Store.Approval(ctx, blocker.Approval); err == nil {
		_, question := api.SummariseApproval(asked)
		if asked.Ask.Action == api.ActionRun {
			question = strings.TrimPrefix(question, asked.Ask.Tool+" ")
		}
		s.Last = search.Line(question, memory.LineBytes)
	}
}

// Detail is Find with the session's records and its conversation.
func (b *Board) Detail(ctx context.Context, from op.Origin, id string) (detail api.SessionDetail, err error) {
	if detail, err = b.Memory.FindSession(ctx, from, id); err != nil {
		return detail, err
	}
	b.addBlocker(ctx, &detail.Session, b.Approvals.Blockers())
	conversation, err := b.Conversation(ctx, api.ConversationQuery{ID: detail.ID})
	detail.Events = conversation.Events
	return detail, err
}

// Name gives a session a name, which stands in place of its first prompt.
func (b *Board) Name(ctx context.Context, from op.Origin, in api.SessionText) (api.Done, error) {
	const maxNameBytes = 200
	s, err := b.Find(ctx, from, in.ID)
	if err != nil {
		return api.Done{}, err
	}
	name := strings.Join(strings.Fields(secret.WithoutTokens(b.Filter.FilterAuthored(in.Text))), " ")
	if len(name) > maxNameBytes {
		return api.Done{}, op.Errorf(op.CodeTooLarge, "the name is over the limit of %d bytes", maxNameBytes)
	}
	err = b.update(ctx, s.ID, func(stored *store.Session) { stored.Name = name })
	if name == "" {
		return api.Done{Message: "The session has no name now."}, err
	}
	return api.Done{Message: "The session is named " + name + "."}, err
}

// update changes a stored session.
func (b *Board) update(ctx context.Context, id string, change func(*store.Session)) error {
	defer b.Feed.Publish(op.TopicSessions)
	return b.Store.Write(ctx, func(tx *store.Tx) error {
		s, err := tx.Session(ctx, id)
		if err != nil {
			return err
		}
		change(&s)
		return tx.PutSession(s)
	})
}
