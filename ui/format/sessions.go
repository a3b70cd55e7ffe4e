package format

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/textual"
)

// noticeableSilence is how long an agent works without an event before that is pointed out.
const noticeableSilence = 30 * time.Second

// Activity says in a word or two what a session's agent is doing.
func Activity(s api.Session) string {
	switch {
	case s.Activity == api.ActivityBlocked:
		return "needs you"
	case s.Unwatched:
		return "live"
	}
	return strings.ReplaceAll(string(s.Activity), "_", " ")
}

// ActivitySince returns when a session's activity began. For one that is working, it is the time of its latest event.
func ActivitySince(s api.Session) time.Time {
	if s.Activity == api.ActivityWorking {
		return cmp.Or(s.HeardAt, s.SeenAt)
	}
	return cmp.Or(s.EndedAt, s.ChangedAt, s.SeenAt)
}

// Silence says how long a working agent has reported nothing, if that is long enough to matter.
func Silence(s api.Session) string {
	silence := time.Since(ActivitySince(s))
	return If(s.Activity == api.ActivityWorking && !s.Unwatched && silence >= noticeableSilence, "silent "+Age(silence))
}

var endings = map[api.EventKind]string{
	api.EventClosed: "its terminal was closed",
	api.EventKilled: "its process is gone",
	api.EventLost:   "its agent went away",
}

// Ending says how a session ended, unless the user ended it.
func Ending(kind api.EventKind) string { return endings[kind] }

// SessionTitle returns what a session is called. It is untrusted.
func SessionTitle(s api.Session) string {
	if s.Loose {
		return "saves outside any session"
	}
	return cmp.Or(s.Title, s.Summary, "no prompt yet")
}

// SessionNews says what a session asks, did last, or ended by. It is untrusted.
func SessionNews(s api.Session) string {
	switch {
	case s.Activity == api.ActivityBlocked && s.Approval == "":
		return "asks in its terminal"
	case s.Activity == api.ActivityEnded:
		return cmp.Or(Ending(s.Cause), s.Last)
	}
	return Join(Silence(s), s.Last)
}

// ChangedLines gives the size of the uncommitted changes in a session's work tree, or nothing if there are none.
func ChangedLines(s api.Session) string {
	return If(s.LinesAdded+s.LinesRemoved > 0, fmt.Sprintf("+%d -%d", s.LinesAdded, s.LinesRemoved))
}

// SessionFacts lists what is known of a session, as labels with values that may be empty.
func SessionFacts(s api.Session) [][]string {
	state := fmt.Sprintf("%s, last active %s", s.State, Moment(s.SeenAt))
	activity := Join(Activity(s), SessionNews(s))
	if s.Unwatched {
		activity = "not known, since its agent reports no events; `mimir-tui setup` installs the hooks for that"
	}
	return [][]string{
		{"Session", s.ID},
		{"Name", s.Name},
		{"Project", Join(s.Project, s.Agent)},
		{"Folder", Join(s.Directory, s.Branch, ChangedLines(s))},
		{"Started", Moment(s.StartedAt)},
		{"State", state},
		{"Activity", If(s.State == api.SessionLive || Ending(s.Cause) != "", activity)},
		{"Step", Join(s.Run, s.Step)},
		{"Continues", s.Continues},
		{"Continued in", s.ContinuedIn},
		{"Reopen", textual.CommandLine(s.Reopen)},
	}
}

// EventLabel says in a few words what an event is. It is untrusted.
func EventLabel(e api.SessionEvent) string {
	labels := map[api.EventKind]string{
		api.EventStart: "started", api.EventPrompt: "asked", api.EventReply: "replied", api.EventSummary: "summary",
		api.EventTurnEnd: "ended its turn", api.EventFailure: "failed", api.EventInterrupt: "interrupted",
		api.EventEnd: "ended", api.EventNote: "saved", api.EventCall: e.Tool, api.EventResult: e.Tool + " returned",
	}
	switch {
	case e.Failed:
		return e.Tool + " failed"
	case e.Kind == api.EventTurnEnd && e.Text != "":
		return "replied"
	}
	return cmp.Or(labels[e.Kind], Ending(e.Kind))
}

// SessionRecordLabel heads one of a session's records.
func SessionRecordLabel(r api.Record) string {
	what := "saved " + r.Type + ": " + r.Title
	if r.Kind == api.KindPrompt {
		what = "asked"
	} else if IsSummary(r) {
		what = "summary"
	}
	return fmt.Sprintf("%s #%d %s", r.CreatedAt.Local().Format("15:04"), r.ID, what)
}

// IsSummary reports whether a record is the summary of a session.
func IsSummary(r api.Record) bool { return r.Type == api.SummaryType }

// InterruptedRunFate says what became of a run that was interrupted.
func InterruptedRunFate(r api.Run) string {
	switch {
	case r.Hold != "":
		return HoldAdvice(r)
	case r.Status == api.RunInterrupted:
		return "it goes on when Mimir next starts"
	case r.Status == api.RunPaused:
		return "it went on, and waits for an approval"
	case r.Status == api.RunCancelled:
		return "it was cancelled"
	case r.Status.Ended():
		return "it went on, and " + api.StatusText(r)
	}
	return "it went on, and is " + string(r.Status)
}

// FirstPromptWait explains why starting an agent with a prompt can take a while.
const FirstPromptWait = "The prompt is typed once the agent is ready. " +
	"If it asks something first, answer in its tmux window."
