package memory

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// This file has the recall that a new session is given unasked, once the operator has accepted that.

const (
	// MaxOpeningTokens is the most that it takes of a model's context.
	MaxOpeningTokens = 500
	openingPinned    = 20
	// openingSessions is how many of the latest sessions are looked through for one that did any work.
	openingSessions = 20
	// openingRecord stands for the recall among the readers of notes.
	openingRecord = 0
)

// SetOpeningRecall stores the operator's answer, if one is given, and returns what a new session would be told.
func (m *Memory) SetOpeningRecall(
	ctx context.Context, from op.Origin, in api.OpeningRecallChange,
) (recall api.OpeningRecall, err error) {
	if in.On != nil {
		if err := m.write(ctx, from, func(w writer) error { return w.SetOpeningRecall(*in.On) }); err != nil {
			return recall, err
		}
	}
	if recall.On, recall.WasAnswered, err = optional(m.store.OpeningRecall(ctx)); err != nil {
		return recall, err
	}
	if recall.Project, err = m.Project(ctx, from, ""); err != nil {
		return recall, err
	}
	recall.Text, _, err = m.opening(ctx, recall.Project, "")
	return recall, err
}

// Opening returns the recall for a session that has had no prompt yet, and returns it once. Otherwise it returns "".
func (m *Memory) Opening(ctx context.Context, from op.Origin, session string) (string, error) {
	isOn, _, err := optional(m.store.OpeningRecall(ctx))
	if !isOn || err != nil {
		return "", err
	}
	if err := m.StoreReads(ctx); err != nil {
		return "", err
	}
	name := store.ReaderName{Session: session}
	if wasGiven, err := m.store.IsReader(ctx, openingRecord, name); wasGiven || err != nil {
		return "", err
	}
	if hasBegun, err := m.store.HasEventOfKind(ctx, session, store.EventPrompt); hasBegun || err != nil {
		return "", err
	}

	project, err := m.projectOfDraft(ctx, from, store.Record{Session: session})
	if err != nil {
		return "", err
	}
	text, notes, err := m.opening(ctx, project, session)
	reads := []store.Reader{{ReaderName: name, Record: openingRecord, At: time.Now(), Wrote: true}}
	for _, note := range notes {
		reads = append(reads, readOf(name, note))
	}
	m.reads.add(reads)
	return text, err
}

// opening returns a project's pinned notes and where its last session left off, and the notes that this names.
func (m *Memory) opening(ctx context.Context, project, ownSession string) (string, []store.Record, error) {
	if project == "" {
		project = api.NoProject // and not every project
	}
	pinned, _, err := m.pinnedAndRecent(ctx, Recall{Project: project, Pinned: openingPinned})
	if err != nil {
		return "", nil, err
	}
	o := outline{head: "## Memory of this project\n\n" + Caution}
	noteBytes := max(80, 700/max(len(pinned), 1))
	for i, note := range pinned {
		o.addNote("Pinned", 2*i, note, fmt.Sprintf("- #%d %s: %s",
			note.ID, search.Line(api.Label(note), 80), search.Line(search.Body(note), noteBytes)))
	}
	if project != api.NoProject { // such sessions have nothing in common
		if err := m.addLastSession(ctx, &o, project, ownSession); err != nil {
			return "", nil, err
		}
	}
	if len(o.items) == 0 {
		return "", nil, nil
	}

	for budget := 4 * MaxOpeningTokens; ; budget -= budget / 16 {
		text, notes := o.render(budget, "memory")
		if mostTokens(text) <= MaxOpeningTokens {
			return text, notes, nil
		}
	}
}

// addLastSession adds the summary of a project's last session, and its last prompt and reply if those came later.
func (m *Memory) addLastSession(ctx context.Context, o *outline, project, ownSession string) error {
	sessions, err := m.store.Sessions(ctx, project, openingSessions)
	for _, s := range sessions {
		if s.ID == ownSession || s.Run != "" {
			continue
		}
		summary, _, err := optional(m.store.LastSummary(ctx, s.ID))
		if err != nil {
			return err
		}
		prompt, reply, err := m.lastExchange(ctx, s.ID)
		if err != nil {
			return err
		}

		section := "The last session, " + s.SeenAt.UTC().Format(time.DateOnly)
		before := len(o.items)
		add := func(rank int, label, text string, bytes int) {
			if text != "" {
				o.add(section, rank, "- "+label+": "+lineWithin(text, bytes))
			}
		}
		add(1, "Summary", summary.Content, 500)
		if !prompt.At.Before(summary.UpdatedAt) {
			add(1, "Last asked", prompt.Text, 200)
			add(3, "Last reply", reply.Text, 300)
		}
		if len(o.items) > before {
			return nil
		}
	}
	return err
}

// lastExchange returns a session's last prompt, and the reply to it. Either may be empty.
func (m *Memory) lastExchange(ctx context.Context, session string) (prompt, reply store.SessionEvent, err error) {
	prompt, hasEvent, err := optional(m.store.LastEventWithText(ctx, session, store.EventPrompt))
	if err != nil {
		return prompt, reply, err
	}
	if !hasEvent { // a client with no hooks saves prompts alone
		prompts, err := m.typedPrompts(ctx, session)
		if len(prompts) > 0 {
			last := prompts[len(prompts)-1]
			prompt = store.SessionEvent{At: last.CreatedAt, Text: last.Content}
		}
		return prompt, reply, err
	}
	reply, _, err = optional(m.store.LastEventWithText(ctx, session, store.EventReply, store.EventTurnEnd))
	if reply.At.Before(prompt.At) {
		reply = store.SessionEvent{}
	}
	return prompt, reply, err
}

// lineWithin returns a text on one line, with no more tokens than English prose of a size has.
func lineWithin(text string, bytes int) string {
	tokens := bytes * 2 / 5
	for mostTokens(search.Line(text, bytes)) > tokens {
		bytes -= bytes / 8
	}
	return search.Line(text, bytes)
}

// mostTokens estimates a text's tokens on the high side, since no tokenizer serves every model. Lower-case ASCII takes
// a token for each three letters, and more where it cannot be pronounced. Any other character but a space takes at
// least one.
func mostTokens(text string) (tokens int) {
	var letters, consonants int // in a row, up to this character
	for _, r := range text {
		if r < 'a' || r > 'z' {
			letters = 0
			consonants = 0
			if r != ' ' {
				tokens += max(utf8.RuneLen(r)-1, 1)
			}
			continue
		}
		consonants++
		if strings.ContainsRune("aeiouy", r) {
			consonants = 0
		}
		if letters%3 == 0 || consonants > 2 {
			tokens++
		}
		letters++
	}
	return tokens
}
