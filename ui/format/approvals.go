package format

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/ui/safe"
)

// ApprovalHeading says who asks, and at which step or for which tool.
func ApprovalHeading(a api.Approval) string {
	if a.Kind().IsAskedByGraph() {
		return a.Graph + " › " + a.Step
	}
	who, _ := api.SummariseApproval(a)
	return safe.VisibleLine(who + " › " + cmp.Or(a.Ask.Tool, "question"))
}

// ApprovalOutcomes says what follows a yes and a no.
func ApprovalOutcomes(a api.Approval) (yes, no string) {
	switch {
	case a.Kind().IsAskedByGraph():
		return graphOutcomes(a)
	case a.InTerminal:
		return "", ""
	case a.Kind().IsAboutTool():
		return "it goes ahead, this once", "it is blocked, and gets your note"
	case a.Ask.Kind == api.AskConfirm:
		return "it is told yes", "it is told no, with your note"
	}
	return "it gets your answer", "it is told that you declined"
}

// graphOutcomes is ApprovalOutcomes for a gate or a checkpoint.
func graphOutcomes(a api.Approval) (yes, no string) {
	yes = cmp.Or(strings.Join(a.OnApprove, ", "), "this branch ends")
	if a.Work != nil && len(a.OnApprove) == 0 {
		yes = "this branch ends, and the work waits for you to apply it"
	}
	if a.Kind() == api.KindCheckpoint {
		yes = "its agent may resume the run, at " + yes
	}
	switch {
	case !slices.Contains(a.Allowed, "reject"):
		no = "this gate cannot be rejected"
	case a.OnReject == "END":
		no = "this branch ends"
	case a.OnReject != "":
		no = "your note goes to " + a.OnReject
	default:
		no = "the run fails"
	}
	return yes, no
}

// ApprovalStatus says how long an approval has waited, or how it ended.
func ApprovalStatus(a api.Approval) string {
	switch {
	case IsPending(a) && !a.ExpiresAt.IsZero() && time.Now().After(a.ExpiresAt):
		return "expired"
	case IsPending(a) && !a.ExpiresAt.IsZero() && a.Kind().IsAskedByGraph():
		return "expires in " + Age(time.Until(a.ExpiresAt))
	case a.InTerminal:
		return "waiting in its terminal " + Age(time.Since(a.CreatedAt))
	case IsPending(a):
		return "waiting " + Age(time.Since(a.CreatedAt))
	case a.Note == api.AnsweredThere:
		return "answered in its terminal " + Age(time.Since(a.DecidedAt)) + " ago"
	case a.DecidedBy == "":
		return string(a.Status) + " " + Age(time.Since(a.DecidedAt)) + " ago"
	}
	return string(a.Status) + " " + Age(time.Since(a.DecidedAt)) + " ago, by " + safe.Line(a.DecidedBy)
}

// ApprovalText returns the text of an approval with nothing hidden, and no styles.
func ApprovalText(a api.Approval) string {
	var texts []string
	for _, p := range ApprovalParts(a) {
		if p.Label != "" {
			p.Text = p.Label + ":\n" + p.Text
		}
		texts = append(texts, p.Text)
	}
	return strings.Join(texts, "\n\n")
}

// IsPending reports whether an approval still waits for a decision.
func IsPending(a api.Approval) bool { return a.Status == api.ApprovalPending }
