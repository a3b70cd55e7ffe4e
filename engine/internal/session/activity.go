package session

import (
	"context"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

// lateCallMargin is how long after the end of a turn a call may still belong to that turn. Agents run the hooks of
// tools in the background, so on a busy machine such a hook can start after the hook for the turn's end.
const lateCallMargin = 2 * time.Second

// endings are the events after which a session's agent is gone.
var endings = []api.EventKind{api.EventEnd, api.EventClosed, api.EventKilled, api.EventLost}

// activityAfter returns the activity that an event gives a session, if it changes the session's activity at all.
// Only a start or a prompt revives a session that has ended, since the hooks of its other events may have begun late.
func activityAfter(now store.Standing, event api.SessionEvent) (_ api.Activity, isChanged bool) {
	kind := event.Kind
	revives := kind == api.EventStart || kind == api.EventPrompt
	if now.Activity == api.ActivityEnded && !revives {
		return "", false
	}
	if slices.Contains(endings, kind) {
		return api.ActivityEnded, true
	}

	isNew := now.Activity == "" || now.Activity == api.ActivityEnded
	if event.Subagent { // it may work on after the session's turn
		return api.ActivityWorking, isNew
	}
	activity, isChanged := activityWhileLive(now, event)
	return activity, isChanged || isNew
}

// activityWhileLive returns the activity that an event stands for, and whether it replaces that of a live session.
func activityWhileLive(now store.Standing, event api.SessionEvent) (_ api.Activity, isChanged bool) {
	isInTurn := now.Activity == api.ActivityWorking || now.Activity == api.ActivityBlocked
	switch event.Kind {
	case api.EventStart:
		return api.ActivityYourTurn, false
	case api.EventPrompt:
		return api.ActivityWorking, true
	case api.EventWorking:
		return api.ActivityWorking, now.Activity != api.ActivityWorking
	case api.EventCall:
		beginsTurn := !isInTurn && event.At.Sub(now.ChangedAt) > lateCallMargin
		return api.ActivityWorking, beginsTurn || now.Cause == api.EventStart
	case api.EventResult, api.EventAnswered:
		return api.ActivityWorking, now.Activity == api.ActivityBlocked
	case api.EventWaiting:
		return api.ActivityBlocked, now.Activity != api.ActivityBlocked
	case api.EventFailure:
		return api.ActivityFailed, now.Activity != api.ActivityFailed
	case api.EventTurnEnd: // it may follow the failure or the interruption that really ended the turn
		return api.ActivityYourTurn, isInTurn || now.Cause == api.EventStart || now.Cause == api.EventIdle
	case api.EventInterrupt, api.EventIdle:
		return api.ActivityYourTurn, isInTurn
	default:
		return api.ActivityWorking, false
	}
}

// advance returns a session's standing after some events, which are in the order in which they happened.
func advance(standing store.Standing, events ...api.SessionEvent) store.Standing {
	for _, event := range events {
		if activity, isChanged := activityAfter(standing, event); isChanged {
			standing.Activity = activity
			standing.Cause = event.Kind
			standing.ChangedAt = event.At
		}
	}
	return standing
}

// updateActivity brings a session up to date with an event that has just been stored.
//
// Each hook is a process of its own, so events arrive in any order. After one that is late, the activity is worked out
// again from all the events of the latest turn.
func updateActivity(ctx context.Context, view store.View, s *store.Session, event api.SessionEvent) error {
	// A tool or a route ends a session with no event. An import only supposes that one with no events has ended.
	if !s.EndedAt.IsZero() && s.Activity != api.ActivityEnded && s.Activity != "" {
		s.Activity = api.ActivityEnded
		s.Cause = api.EventEnd
		s.ChangedAt = s.EndedAt
	}

	wasEnded := s.Activity == api.ActivityEnded
	isLate := event.At.Before(s.HeardAt) || event.At.Before(s.ChangedAt)
	switch {
	case wasEnded && isLate && !slices.Contains(endings, event.Kind):
	case isLate:
		turn, err := view.EventsOfLatestTurn(ctx, s.ID)
		if err != nil {
			return err
		}
		s.Activity = ""
		s.Standing = advance(s.Standing, turn...)
	default:
		s.Standing = advance(s.Standing, event)
	}

	if wasEnded && s.Activity != api.ActivityEnded { // it runs in another process now
		s.PID = 0
		s.ProcessStart = ""
	}
	s.EndedAt = time.Time{}
	if s.Cause == api.EventEnd || s.Cause == api.EventClosed {
		s.EndedAt = s.ChangedAt
	}
	return nil
}

// noteHeard records when a session's agent was last heard from, and in which process.
func noteHeard(s *store.Session, event api.AgentEvent) {
	isLatest := !event.At.Before(s.HeardAt)
	if event.Process.PID != 0 && (isLatest || s.ProcessStart == "") {
		s.PID = event.Process.PID
		s.ProcessStart = event.Process.Start
	}
	if isLatest && event.Kind != api.EventKilled && event.Kind != api.EventLost {
		s.HeardAt = event.At
	}
	if s.HeardAt.After(s.SeenAt) {
		s.SeenAt = s.HeardAt
	}
}
