package sessions

import (
	"fmt"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/ui/runs"
	"mimir/ui/widget"
)

// The wording that the pane shares with the command line.

// Facts lists what is known of a session, as labels with values that may be empty.
func Facts(s api.Session) [][]string {
	state := fmt.Sprintf("%s, last active %s", s.State, widget.Moment(s.SeenAt))
	return [][]string{
		{"Session", s.ID}, {"Project", widget.Join(s.Project, s.Agent)}, {"Folder", s.Directory}, {"Started", widget.Moment(s.StartedAt)}, {"State", state},
		{"Reopen", textual.CommandLine(s.Reopen)},
	}
}

// Label heads one of a session's records.
func Label(r api.Record) string {
	what := "saved " + r.Type + ": " + r.Title
	if r.Kind == api.KindPrompt {
		what = "asked"
	} else if isSummary(r) {
		what = "summary"
	}
	return fmt.Sprintf("%s #%d %s", r.CreatedAt.Local().Format("15:04"), r.ID, what)
}

func isSummary(r api.Record) bool { return r.Type == api.SummaryType }

// Fate says what became of a run that was interrupted.
func Fate(r api.Run) string {
	switch {
	case r.Hold != "":
		return runs.HoldAdvice(r)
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
