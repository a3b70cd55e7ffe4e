package session

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// eventsOf makes events from their kinds, which are a second apart. A leading + marks an event of a subagent, and the
// word "later" stands for a minute in which nothing happens.
func eventsOf(story string) (events []api.SessionEvent) {
	at := noon
	for word := range strings.FieldsSeq(story) {
		if word == "later" {
			at = at.Add(time.Minute)
			continue
		}
		at = at.Add(time.Second)
		kind, isOfSubagent := strings.CutPrefix(word, "+")
		events = append(events, api.SessionEvent{Kind: api.EventKind(kind), At: at, Subagent: isOfSubagent})
	}
	return events
}

func TestEachStoryLeavesItsActivity(t *testing.T) {
	for story, want := range map[string]api.Activity{
		"start":                               api.ActivityYourTurn,
		"start prompt":                        api.ActivityWorking,
		"prompt start":                        api.ActivityWorking, // a compaction, or Codex's late start
		"call":                                api.ActivityWorking, // the hooks were installed in mid-turn
		"prompt call waiting":                 api.ActivityBlocked,
		"prompt call waiting result":          api.ActivityWorking,
		"prompt waiting call":                 api.ActivityBlocked, // the call's hook ran in the background
		"prompt waiting interrupt":            api.ActivityYourTurn,
		"prompt call result turn_end":         api.ActivityYourTurn,
		"prompt turn_end result":              api.ActivityYourTurn,
		"prompt turn_end call":                api.ActivityYourTurn,
		"prompt turn_end later call":          api.ActivityWorking, // another hook made it go on
		"prompt turn_end later +call +result": api.ActivityYourTurn,
		"prompt +turn_end":                    api.ActivityWorking,
		"prompt failure":                      api.ActivityFailed,
		"prompt failure turn_end idle":        api.ActivityFailed,
		"prompt failure prompt":               api.ActivityWorking,
		"prompt killed":                       api.ActivityEnded,
		"prompt end later result turn_end":    api.ActivityEnded,
		"prompt end later waiting":            api.ActivityEnded,
		"prompt killed later start":           api.ActivityYourTurn,
		"prompt turn_end closed later prompt": api.ActivityWorking,
	} {
		if got := advance(store.Standing{}, eventsOf(story)...).Activity; got != want {
			t.Errorf("after %q: got %s, want %s", story, got, want)
		}
	}
}

func TestReopeningAllPicksTheSessionsOfOneShutdown(t *testing.T) {
	ended := func(id, boot string, cause api.EventKind, minutesAgo time.Duration) store.Session {
		standing := store.Standing{Cause: cause, ProcessStart: boot + ":1", ChangedAt: noon.Add(-minutesAgo * time.Minute)}
		return store.Session{ID: id, Standing: standing}
	}
	killedToday := []store.Session{
		ended("a", "now", api.EventKilled, 1), ended("b", "now", api.EventClosed, 2), ended("c", "now", api.EventKilled, 30),
	}
	beforeReboot := []store.Session{
		ended("d", "last", api.EventClosed, 60),
		ended("e", "last", api.EventKilled, 90), // it had gone well before the shutdown
		ended("f", "last", api.EventLost, 300),  // it had been idle, and is dated by its last event
		ended("g", "older", api.EventLost, 900),
	}
	for want, sessions := range map[string][]store.Session{
		"": nil, "ab": killedToday, "df": slices.Concat(killedToday, beforeReboot),
	} {
		var ids []string
		for _, s := range lastCutOff(sessions, "now") {
			ids = append(ids, s.ID)
		}
		if got := strings.Join(ids, ""); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
