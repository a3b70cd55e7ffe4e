package format

import (
	"fmt"

	"mimir/engine/api"
	"mimir/engine/textual"
)

// SessionFacts lists what is known of a session, as labels with values that may be empty.
func SessionFacts(s api.Session) [][]string {
	state := fmt.Sprintf("%s, last active %s", s.State, Moment(s.SeenAt))
	return [][]string{
		{"Session", s.ID},
		{"Project", Join(s.Project, s.Agent)},
		{"Folder", s.Directory},
		{"Started", Moment(s.StartedAt)},
		{"State", state},
		{"Reopen", textual.CommandLine(s.Reopen)},
	}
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
