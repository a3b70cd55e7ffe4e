package session

import (
	"context"
	"errors"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/store"
)

// A conversation has shownEvents of a session's events, and those of its latest shownRecords records that are among
// them.
const (
	shownEvents  = 300
	shownRecords = 1000
)

// Conversation returns a session's latest events, or those round one, with the texts of their records. A record that
// has no event, such as a note, takes its place by its time.
func (b *Board) Conversation(ctx context.Context, query api.ConversationQuery) (api.Conversation, error) {
	until, err := b.Store.TimeOfLaterEvent(ctx, query.Around, shownEvents/2)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return api.Conversation{}, err
	}
	events, err := b.Store.SessionEvents(ctx, query.ID, until, shownEvents)
	if err != nil {
		return api.Conversation{}, err
	}
	records, err := b.Store.SessionRecords(ctx, query.ID, shownRecords)
	if err != nil {
		return api.Conversation{}, err
	}

	shown := api.Conversation{Session: query.ID, HasEarlier: len(events) == shownEvents, HasLater: !until.IsZero()}
	shown.Events = slices.DeleteFunc(mergeRecords(tellingEvents(events), records), func(e api.SessionEvent) bool {
		isOutside := shown.HasEarlier && e.At.Before(events[0].At) || shown.HasLater && e.At.After(until)
		return e.ID == 0 && isOutside
	})
	return shown, nil
}

// tellingEvents leaves out the events that would tell a reader nothing.
func tellingEvents(events []api.SessionEvent) (kept []api.SessionEvent) {
	var previous api.SessionEvent
	for _, event := range events {
		var isTelling bool
		switch event.Kind {
		case api.EventCall, api.EventResult:
			isTelling = true
		case api.EventPrompt, api.EventSummary:
			isTelling = event.Record != 0 || event.Text != ""
		case api.EventReply, api.EventTurnEnd:
			isTelling = event.Text != ""
		case api.EventStart: // agents also report a start after each compaction
			isTelling = len(kept) == 0 || slices.Contains(endings, previous.Kind)
		default: // agents report some failures and endings twice
			areBothEndings := slices.Contains(endings, event.Kind) && slices.Contains(endings, previous.Kind)
			isTelling = !areBothEndings && (event.Kind != previous.Kind || event.Text != previous.Text)
		}
		if isTelling {
			kept = append(kept, event)
			previous = event
		}
	}
	return kept
}

func mergeRecords(events []api.SessionEvent, records []api.Record) []api.SessionEvent {
	unplaced := map[int64]api.Record{}
	for _, record := range records {
		unplaced[record.ID] = record
	}

	merged := []api.SessionEvent{}
	for _, event := range events {
		if event.Record != 0 {
			record, isLive := unplaced[event.Record]
			if !isLive {
				continue
			}
			event.Text = record.Content
			delete(unplaced, record.ID)
		}
		merged = append(merged, event)
	}
	for _, record := range records {
		if _, isUnplaced := unplaced[record.ID]; isUnplaced {
			merged = append(merged, eventOf(record))
		}
	}
	slices.SortStableFunc(merged, func(a, b api.SessionEvent) int { return a.At.Compare(b.At) })
	return merged
}

func eventOf(record api.Record) api.SessionEvent {
	event := api.SessionEvent{At: record.CreatedAt, Kind: api.EventPrompt, Record: record.ID, Text: record.Content}
	switch {
	case record.Type == store.SummaryType:
		event.Kind = api.EventSummary
	case record.Kind != store.KindPrompt:
		event.Kind = api.EventNote
		event.Text = record.Title + "\n" + search.Line(record.Content, memory.LineBytes)
	}
	return event
}
