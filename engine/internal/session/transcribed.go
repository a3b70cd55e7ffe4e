package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host/transcript"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/textual"
	"mimir/store"
)

// promptBytes is how much is kept of a prompt or a summary that only a transcript has.
const promptBytes = 256 << 10

// OpenCall is what the result of a call needs to know of it.
type OpenCall struct {
	Tool        string `json:"tool"`
	IsSensitive bool   `json:"sensitive,omitempty"`
}

// Transcribe turns an entry of a transcript into an event that may be stored, as Prepare does what a hook reports. It
// keeps the calls that have no result yet in open. There is no event if the entry has nothing to keep.
func (b *Board) Transcribe(entry transcript.Entry, open map[string]OpenCall) (_ store.KeyedEvent, isKept bool) {
	event := api.SessionEvent{
		Session: entry.Session, At: entry.At.Truncate(time.Millisecond), Kind: entry.Kind, Subagent: entry.Subagent,
		Failed: entry.Failed, Call: cleanName(entry.Call), Tool: cleanName(entry.Tool),
	}
	switch entry.Kind {
	case api.EventCall:
		event.Text = keptOf(entry.Input.Summary(entry.Folder), replyBytes)
		open[event.Call] = OpenCall{Tool: event.Tool, IsSensitive: namesSensitiveFile(entry.Input, entry.Folder, b.Secrets)}
	case api.EventResult:
		event.Tool = open[event.Call].Tool
		event.Text = withheldResult
		if !open[event.Call].IsSensitive {
			event.Text = keptOf(entry.Text, resultBytes)
		}
		delete(open, event.Call)
	case api.EventPrompt, api.EventSummary:
		if !entry.Subagent { // the session wrote that prompt, and its own call shows it
			event.Text = keptOf(memory.TypedText(secret.WithoutPrivate(entry.Text)), promptBytes)
		}
	default:
		event.Text = keptOf(strings.TrimSpace(entry.Text), replyBytes)
	}
	needsText := event.Kind == api.EventPrompt || event.Kind == api.EventSummary || event.Kind == api.EventReply
	return store.KeyedEvent{SessionEvent: event, Key: KeyOf(entry.ID)}, event.Text != "" || !needsText
}

func cleanName(name string) string { return textual.Shorten(memory.Clean(name), nameLetters) }

// Transcribed is a stretch of one session, as a transcript has it.
type Transcribed struct {
	transcript.Place
	Agent, Project string
	// Path is that of the transcript, by which the agent can reopen the session. It is empty for a subagent's.
	Path string
	// First and Last are the times of its entries.
	First, Last time.Time
	// PID is the agent's process, if one is running that may have this session.
	PID int

	Events []store.KeyedEvent
	Uses   []KeyedUse
}

// KeyedUse is a use of tokens with the key that keeps it from being counted twice.
type KeyedUse struct {
	store.Use
	Key []byte
}

// AddTranscribed stores what is new of a stretch, and counts the events that it added. It filters inside the write,
// where no redaction can come between the filter and the commit.
func (b *Board) AddTranscribed(ctx context.Context, tx *store.Tx, stretch Transcribed) (added int, _ error) {
	s, err := tx.Session(ctx, b.Filter.WithoutRedacted(stretch.Session))
	isNew := errors.Is(err, store.ErrNotFound)
	if err != nil && !isNew {
		return 0, err
	}
	s = stretch.applyTo(s)
	if stretch, err = stretch.withoutLeftOut(ctx, tx.View, s.Project); err != nil || stretch.isEmpty() {
		return 0, err
	}
	b.filterTexts(&s.ID, &s.Project, &s.Label, &s.Directory, &s.AgentRef, &s.Branch, &s.Continues)
	if err := tx.PutSession(s); err != nil {
		return 0, err
	}

	for _, use := range stretch.Uses {
		use.Owner = s.ID
		b.filterTexts(&use.Model)
		if err := tx.AddUse(use.Use, use.Key); err != nil {
			return 0, err
		}
	}
	events := stretch.Events
	for i := range events {
		events[i].Session = s.ID
		b.filterTexts(&events[i].Call, &events[i].Tool, &events[i].Text)
	}
	if !isNew && len(events) > 0 {
		if events, err = withoutTwins(ctx, tx, events); err != nil {
			return 0, err
		}
	}
	return tx.AddTranscribed(events)
}

func (b *Board) filterTexts(texts ...*string) {
	for _, text := range texts {
		*text = b.Filter.WithoutRedacted(*text)
	}
}

func (t Transcribed) isEmpty() bool { return len(t.Events)+len(t.Uses) == 0 }

// applyTo brings a session up to date with a stretch of it. What its hooks have reported stays as it is.
func (t Transcribed) applyTo(s store.Session) store.Session {
	if s.ID == "" {
		s = store.Session{ID: t.Session, Project: t.Project, Label: t.Project, StartedAt: t.First}
	}
	s.Agent = t.Agent
	s.Directory = cmp.Or(s.Directory, t.Folder)
	s.AgentRef = cmp.Or(t.Path, s.AgentRef)
	if t.First.Before(s.StartedAt) {
		s.StartedAt = t.First
	}
	if t.Last.After(s.SeenAt) {
		s.SeenAt = t.Last
	}
	for _, event := range t.Events {
		s.Continues = cmp.Or(s.Continues, HandedOverBy(event.Kind, event.Text))
	}
	if s.Activity != "" {
		return s
	}

	s.Branch = cmp.Or(t.Branch, s.Branch)
	s.PID = t.PID
	s.EndedAt = time.Time{}
	if t.PID == 0 {
		s.EndedAt = s.SeenAt
	}
	return s
}

// withoutLeftOut drops what the operator has pruned, and all of a project that is not captured.
func (t Transcribed) withoutLeftOut(ctx context.Context, view store.View, project string) (Transcribed, error) {
	uncaptured, err := view.Uncaptured(ctx)
	if err != nil || slices.Contains(uncaptured, store.AsStored(project)) {
		return Transcribed{}, err
	}
	cutoff, err := view.HistoryCutoff(ctx, project)
	t.Events = slices.DeleteFunc(t.Events, func(e store.KeyedEvent) bool { return e.At.Before(cutoff) })
	t.Uses = slices.DeleteFunc(t.Uses, func(u KeyedUse) bool { return u.At.Before(cutoff) })
	return t, err
}
