package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/ui/safe"
)

// ApprovalHeading says who asks, and at which step or for which tool.
func ApprovalHeading(a api.Approval) string {
	if a.Kind().IsAskedByGraph() {
		return a.Graph + " › " + StepPath(a.Step)
	}
	who, _ := api.SummariseApproval(a)
	return safe.VisibleLine(StepPath(who) + " › " + cmp.Or(a.Ask.Tool, "question"))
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
	case StepPath(a.Step) != a.Step:
		no = "this row fails"
	case ItemOf(a.Step) >= 0:
		no = "this item fails, and the run too under fail_fast"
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
func ApprovalText(a api.Approval) string { return ApprovalParts(a).Text() }

// IsPending reports whether an approval still waits for a decision.
func IsPending(a api.Approval) bool { return a.Status == api.ApprovalPending }

// ApprovalLine is an approval in one line. Its texts are safe to draw.
type ApprovalLine struct {
	// Where is the step of a run that asks. Asked is its question, or the call. About is how its value begins.
	Where, Asked, About string
}

// LineOfApproval words an approval for a list.
func LineOfApproval(a api.Approval) ApprovalLine {
	short := func(text string) string {
		return safe.VisibleLine(strings.Join(strings.Fields(fmt.Sprintf("%.300s", text)), " "))
	}
	step, _, _ := strings.Cut(a.Step, "#")
	if a.Kind().IsAskedByGraph() {
		value, _ := jsonval.Decode(a.Value) // an abridged approval has none
		return ApprovalLine{Where: StepPath(step), Asked: short(a.Question), About: short(startOfValue(value))}
	}
	_, what := api.SummariseApproval(a)
	line := ApprovalLine{Where: StepPath(step), Asked: safe.VisibleLine(fmt.Sprintf("%.200s", what))}
	if what == a.Ask.Tool {
		line.About = short(startOfValue(map[string]any(api.InputOf(a.Value))))
	}
	return line
}

// startOfValue gives an object's short members first, since those tell approvals apart best.
func startOfValue(value any) string {
	members, isObject := value.(map[string]any)
	if !isObject {
		return If(value != nil, jsonval.Text(value))
	}
	var named []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		named = append(named, fmt.Sprintf("%s: %.200s", name, jsonval.Text(members[name])))
	}
	const long = 40
	slices.SortStableFunc(named, func(a, b string) int { return min(len(a)/long, 1) - min(len(b)/long, 1) })
	return Join(named...)
}
