package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session/spool"
	"mimir/engine/op"
	"mimir/store"
)

// newsLifetime is how long after the end of a turn the user is still told of it. Older ones come from the spool.
const newsLifetime = time.Minute

var (
	// statusKinds only change a session's activity, and its conversation leaves them out.
	statusKinds = []api.EventKind{api.EventWorking, api.EventWaiting, api.EventAnswered, api.EventIdle}
	// historyKinds are all the other kinds.
	historyKinds = slices.Concat(endings, []api.EventKind{
		api.EventStart, api.EventPrompt, api.EventReply, api.EventCall, api.EventResult, api.EventSummary,
		api.EventTurnEnd, api.EventFailure, api.EventInterrupt,
	})
	// turnChanges show that whatever the session asked before is over.
	turnChanges = []api.EventKind{api.EventTurnEnd, api.EventFailure, api.EventInterrupt}
)

// Record stores an event. It spools the event instead if the agent would have to wait for the store, or if earlier
// events are still in the spool.
func (b *Board) Record(ctx context.Context, from op.Origin, reported api.AgentEvent) error {
	event := Prepare(reported, from, b.Secrets)
	if b.IsBusy() || !b.Spool.IsEmpty() {
		event.Text = b.Filter.WithoutRedacted(event.Text)
		return b.Spool.Put(event)
	}
	// A hook that gives up waiting spools the event. The event's id keeps it from being stored twice.
	return b.store(context.WithoutCancel(ctx), event)
}

// Drain stores the events in the spool. An event that the store refuses permanently is logged and dropped.
func (b *Board) Drain(ctx context.Context) {
	if b.Spool.IsEmpty() {
		return
	}
	b.draining.Lock()
	defer b.draining.Unlock()
	err := b.Spool.Drain(func(event spool.Event) error {
		err := b.store(ctx, event)
		if refusal, isRefusal := errors.AsType[*op.Error](err); isRefusal && !refusal.Transient {
			b.Log.Warn("an event of a hook was refused", "agent", event.Agent, "code", refusal.Code)
			return nil
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		b.Log.Error("the spooled events of hooks cannot be stored yet", "error", err)
	}
}

// store stores an event, and passes on what follows from it. It ignores a kind that it does not know, which a later
// version of an extension may send.
func (b *Board) store(ctx context.Context, event spool.Event) error {
	if !slices.Contains(historyKinds, event.Kind) && !slices.Contains(statusKinds, event.Kind) {
		return nil
	}
	if _, hasRequest := b.Approvals.Blockers()[event.Session]; hasRequest && event.Kind == api.EventWaiting {
		return nil // the request makes it blocked, and for just as long
	}
	from := op.Origin{Role: op.Agent, Client: event.Agent, Folder: event.Folder, Project: event.Project}
	s, err := b.register(ctx, from, event)
	if err != nil {
		return err
	}
	event.Session = s.ID
	if isRepeat, err := b.Store.HasEvent(ctx, s.ID, KeyOf(event.ID)); isRepeat || err != nil {
		return err
	}

	from.CallID = api.EventCallID(event.ID)
	entry, err := b.entryOf(ctx, from, event)
	if err != nil {
		return err
	}
	isChanged := false
	err = b.Store.Write(ctx, func(tx *store.Tx) (err error) {
		s, isChanged, err = b.writeEvent(ctx, tx, event, entry)
		return err
	})
	if err != nil {
		return err
	}

	defer b.Feed.Publish(op.TopicSessions)
	if s.Name == "" && HandedOverBy(event.Kind, event.Text) != "" {
		if err := b.nameSuccessor(ctx, s); err != nil {
			return err
		}
	}
	if event.Kind != api.EventCall && !slices.Contains(statusKinds, event.Kind) {
		b.folders.add(s.Directory)
	}
	isNews := isChanged && (s.Cause == api.EventTurnEnd || s.Cause == api.EventFailure)
	if isNews && time.Since(s.ChangedAt) < newsLifetime {
		b.announce(ctx, s.ID)
	}
	return b.tellApprovals(ctx, event, isChanged)
}

// register returns an event's session, which it stores first if it is new or has a new transcript.
func (b *Board) register(ctx context.Context, from op.Origin, event spool.Event) (store.Session, error) {
	s, err := b.Store.Session(ctx, memory.Clean(event.Session))
	isUpToDate := s.Agent == event.Agent && (event.Transcript == "" || event.Transcript == s.AgentRef)
	if err == nil && isUpToDate || err != nil && !errors.Is(err, store.ErrNotFound) {
		return s, err
	}
	reported := store.Session{ID: event.Session, Agent: event.Agent, AgentRef: event.Transcript}
	if s, err = b.Memory.StartSession(ctx, from, reported); err != nil {
		return s, err
	}
	s.ID = b.Filter.WithoutRedacted(s.ID) // as it was stored
	return s, nil
}

// KeyOf returns the key under which the event with an id is stored.
func KeyOf(eventID string) []byte {
	const keyBytes = 16
	digest := sha256.Sum256([]byte(eventID))
	return digest[:keyBytes]
}

// entryOf returns an event as its session's history keeps it. It first saves a prompt or a summary as a record, so that
// memory can search it.
func (b *Board) entryOf(ctx context.Context, from op.Origin, event spool.Event) (entry api.SessionEvent, err error) {
	entry = api.SessionEvent{
		Session: event.Session, At: event.At, Kind: event.Kind, Subagent: event.Subagent, Failed: event.Failed,
		Call: event.Call, Tool: event.Tool, Text: event.Text,
	}
	var saved api.Saved
	switch prompt := memory.TypedText(event.Text); {
	case slices.Contains(statusKinds, event.Kind):
		return api.SessionEvent{Session: event.Session, At: event.At, Kind: event.Kind, Subagent: event.Subagent}, nil
	case event.Kind != api.EventPrompt && event.Kind != api.EventSummary:
		return entry, nil
	case event.Kind == api.EventSummary:
		saved, err = b.Memory.Summarise(ctx, from, event.Session, event.Text, false)
	case memory.Clean(prompt) != "" && !event.Subagent:
		saved, err = b.Memory.SavePrompt(ctx, from, api.Draft{Content: prompt, Session: event.Session})
	}
	if op.HasCode(err, op.CodeTooLarge) { // the session's activity changes all the same
		b.Log.Warn("a prompt or a summary was too long to keep", "agent", event.Agent)
		err = nil
	}
	if saved.Outcome != api.Duplicate {
		entry.Record = saved.ID
	}
	entry.Text = ""
	return entry, err
}

// writeEvent appends an event's entry to its session, and reports whether that changed the session's activity.
func (b *Board) writeEvent(
	ctx context.Context, tx *store.Tx, event spool.Event, entry api.SessionEvent,
) (s store.Session, isChanged bool, err error) {
	if s, err = tx.Session(ctx, event.Session); err != nil {
		return s, false, err
	}
	if isRepeat, err := tx.HasEvent(ctx, s.ID, KeyOf(event.ID)); isRepeat || err != nil {
		return s, false, err
	}
	if err := b.addEntry(ctx, tx, s.Project, entry, KeyOf(event.ID)); err != nil {
		return s, false, err
	}

	asReported := entry // with the text that a prompt's entry has in its record
	asReported.Text = b.Filter.WithoutRedacted(event.Text)
	if entry.Kind == api.EventPrompt {
		asReported.Text = memory.TypedText(asReported.Text)
	}
	if err := replaceTranscribedTwin(ctx, tx, asReported, KeyOf(event.ID)); err != nil {
		return s, false, err
	}
	s.Continues = cmp.Or(s.Continues, HandedOverBy(asReported.Kind, asReported.Text))

	before := s.Standing
	if err := updateActivity(ctx, tx.View, &s, entry); err != nil {
		return s, false, err
	}
	noteHeard(&s, event.AgentEvent)
	isChanged = s.Activity != before.Activity || !s.ChangedAt.Equal(before.ChangedAt)
	if isChanged && s.Activity == api.ActivityEnded {
		if err := tx.DeleteSessionGrants(s.ID); err != nil {
			return s, false, err
		}
	}
	return s, isChanged, tx.PutSession(s)
}

// addEntry filters an entry inside the write, where no redaction can come between the filter and the commit.
func (b *Board) addEntry(ctx context.Context, tx *store.Tx, project string, entry api.SessionEvent, key []byte) error {
	uncaptured, err := tx.Uncaptured(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(uncaptured, store.AsStored(project)) {
		entry.Text = ""
	}
	b.filterTexts(&entry.Call, &entry.Tool, &entry.Text)
	return tx.AddEvent(entry, key)
}

// tellApprovals has the requests withdrawn that an event shows to be over.
func (b *Board) tellApprovals(ctx context.Context, event spool.Event, isChanged bool) error {
	switch {
	case len(event.CallDigest) == sha256.Size:
		return b.Approvals.NoteCallAnswered(ctx, event.Session, event.Tool, [sha256.Size]byte(event.CallDigest), event.At)
	case slices.Contains(endings, event.Kind) && isChanged:
		return b.Approvals.NoteSessionEnd(ctx, event.Session)
	case slices.Contains(turnChanges, event.Kind) && !event.Subagent, event.Kind == api.EventPrompt && wasTyped(event):
		return b.Approvals.NoteTurnChange(ctx, event.Session, event.At)
	}
	return nil
}

func wasTyped(event spool.Event) bool { return !event.Subagent && memory.TypedText(event.Text) != "" }

func (b *Board) announce(ctx context.Context, id string) {
	s, err := b.Memory.Session(ctx, id)
	if err != nil {
		b.Log.Warn("the end of a turn could not be announced", "error", err)
		return
	}
	b.Announce(s)
}
