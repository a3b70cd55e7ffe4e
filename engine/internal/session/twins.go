package session

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

// The same event can come from a hook and from a transcript, in either order, and it is stored once. Such a pair are
// twins. The hosts give them no common id except for a tool's call, so other twins are told by their text and their
// time.

const (
	// twinWindow is how far apart twins may be dated. A prompt that is typed in the middle of a turn can wait that long.
	twinWindow = 15 * time.Minute
	// closeWindow takes its place for the events whose texts differ between the two, such as a failure.
	closeWindow = time.Minute
)

func areTwins(reported, transcribed api.SessionEvent) bool {
	apart := reported.At.Sub(transcribed.At).Abs()
	isReply := reported.Kind == api.EventTurnEnd && transcribed.Kind == api.EventReply
	switch kind := transcribed.Kind; {
	case reported.Kind != kind && !isReply, apart > twinWindow:
		return false
	case reported.Call != "":
		return reported.Call == transcribed.Call
	case kind == api.EventResult:
		return reported.Tool == transcribed.Tool && apart < twinWindow
	case kind == api.EventCall, kind == api.EventPrompt, kind == api.EventReply:
		return slices.Equal(strings.Fields(reported.Text), strings.Fields(transcribed.Text))
	default:
		return apart < closeWindow
	}
}

// nearest returns the index of the candidate that is nearest in time among those that match, or -1.
func nearest(candidates []store.KeyedEvent, at time.Time, matches func(store.KeyedEvent) bool) int {
	best := -1
	for i, candidate := range candidates {
		isNearer := best < 0 || candidate.At.Sub(at).Abs() < candidates[best].At.Sub(at).Abs()
		if isNearer && matches(candidate) {
			best = i
		}
	}
	return best
}

// replaceTranscribedTwin deletes the event that a transcript gave for one that a hook has just reported, if there is
// one.
func replaceTranscribedTwin(ctx context.Context, tx *store.Tx, reported api.SessionEvent, key []byte) error {
	from := reported.At.Add(-closeWindow)
	candidates, err := tx.KeyedEventsBetween(ctx, reported.Session, from, reported.At.Add(twinWindow), false)
	i := nearest(candidates, reported.At, func(e store.KeyedEvent) bool { return areTwins(reported, e.SessionEvent) })
	if i < 0 {
		return err
	}
	twin := candidates[i]
	twin.Failed = false // its text was not read
	if err := tx.DeleteEvent(twin.ID); err != nil {
		return err
	}
	return tx.SetTwin(reported.Session, key, twin)
}

// withoutTwins returns those of a session's transcribed events that no hook has reported, and marks the twins of the
// rest. An event whose text an earlier version of Mimir stored as a record comes back pointing to that record.
func withoutTwins(ctx context.Context, tx *store.Tx, events []store.KeyedEvent) ([]store.KeyedEvent, error) {
	session := events[0].Session
	byTime := func(a, b store.KeyedEvent) int { return a.At.Compare(b.At) }
	from := slices.MinFunc(events, byTime).At.Add(-twinWindow)
	reported, err := tx.KeyedEventsBetween(ctx, session, from, slices.MaxFunc(events, byTime).At.Add(twinWindow), true)
	if err != nil {
		return nil, err
	}
	records, err := tx.RecordsWithoutEvents(ctx, session)
	if err != nil {
		return nil, err
	}

	var kept []store.KeyedEvent
	for _, event := range events {
		if slices.ContainsFunc(reported, func(e store.KeyedEvent) bool { return bytes.Equal(e.Twin, event.Key) }) {
			continue
		}
		isFreeTwin := func(e store.KeyedEvent) bool { return e.Twin == nil && areTwins(e.SessionEvent, event.SessionEvent) }
		if i := nearest(reported, event.At, isFreeTwin); i >= 0 {
			reported[i].Twin = event.Key
			if err := tx.SetTwin(session, reported[i].Key, event); err != nil {
				return nil, err
			}
			continue
		}
		if i := slices.IndexFunc(records, func(r api.SessionEvent) bool { return areTwins(r, event.SessionEvent) }); i >= 0 {
			event.Record = records[i].Record
			event.Text = ""
			records = slices.Delete(records, i, i+1)
		}
		kept = append(kept, event)
	}
	return kept, nil
}
