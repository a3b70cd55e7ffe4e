package format

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/ui/safe"
)

var stepSigns = map[api.StepStatus]string{
	api.StepPending: "○", api.StepSkipped: "–", api.StepQueued: "○", api.StepRunning: "●", api.StepWaiting: "◐",
	api.StepStreaming: "●", api.StepRetrying: "↻", api.StepAsking: "◆", api.StepInterrupted: "‖",
	api.StepCompleted: "✓", api.StepFailed: "✗", api.StepCancelled: "⊘",
}

// StepSign returns the mark of a status, which carries its meaning without colour.
func StepSign(status api.StepStatus) string { return stepSigns[status] }

// HoldAdvice says why a run is on hold.
func HoldAdvice(r api.Run) string {
	switch r.Hold {
	case api.HoldOperator:
		return "paused by the operator"
	case api.HoldCheckpoint:
		return "held at a checkpoint, for the agent that started it to resume"
	case api.HoldUntrusted:
		return "on hold, because its log does not verify"
	case api.HoldStale:
		return "on hold, because it was interrupted over an hour before Mimir came back, or the clock has jumped"
	case api.HoldMoved:
		return "on hold, because Mimir was started with a different model server from the one that the run began on"
	case api.HoldCrashing:
		return "on hold, because it was interrupted three times with no progress"
	}
	return ""
}

// StepNote says what a step is doing, where its sign and its note leave that out.
func StepNote(step api.Step) string {
	switch {
	case step.Folded > 0 && step.Status != api.StepFailed:
		return Join(step.Note, Count(step.Folded, "earlier call"))
	case step.Note != "":
		return step.Note
	case step.Items != nil && !step.Reused:
		return itemsNote(*step.Items)
	case step.Edited && step.Status == api.StepCompleted:
		return "edited"
	case step.Reused:
		return "reused"
	case step.Status == api.StepWaiting:
		return "waiting for the model"
	case step.Status == api.StepAsking:
		return "needs your approval"
	case step.Status == api.StepCompleted || step.Status == api.StepPending:
		return ""
	}
	return string(step.Status)
}

// StepEndpoint names the host of a step, or the endpoint or the worker of its model call if there was a choice.
func StepEndpoint(step api.Step) string {
	where := cmp.Or(step.Host, step.Where)
	if where == "" {
		return ""
	}
	return "@" + safe.Line(where)
}

// RunStatus is a run's status, with the kinds of pause told apart.
func RunStatus(r api.Run) string {
	switch {
	case r.Hold != "" && r.Status == api.RunRunning:
		return "pausing"
	case r.Hold == api.HoldCheckpoint:
		return "checkpointed"
	case r.Hold != "":
		return "paused"
	case r.Status == api.RunPaused:
		return "needs you"
	}
	return api.StatusText(r)
}

// Verdict describes the outcome of a check, without its findings.
func Verdict(v api.Verdict) string {
	if !v.IsIntact() {
		return string(v.State)
	}
	covered := []string{fmt.Sprintf("%d log entries", v.Entries)}
	if v.Approvals > 0 {
		covered = append(covered, Count(v.Approvals, "approval"))
	}
	if v.Witnesses > 0 {
		covered = append(covered, Count(v.Witnesses, "cited source"))
	}
	if v.Redacted > 0 {
		covered = append(covered, "content redacted in "+Count(v.Redacted, "place"))
	}
	return fmt.Sprintf("%s (%s; key %s)", v.State, strings.Join(covered, ", "), v.Key)
}

// TreeGuides draws the lines that connect the step at index i to the step from which its branch forks.
func TreeGuides(steps []api.Step, i int) string {
	step := steps[i]
	var drawn strings.Builder
	for level := max(step.Level-DeepestGuide, 0) + 1; level <= step.Level; level++ {
		startsBranch := level == step.Level && step.Branch
		more := hasLaterBranch(steps[i+1:], level)
		switch {
		case startsBranch && more:
			drawn.WriteString("├ ")
		case startsBranch:
			drawn.WriteString("└ ")
		case more:
			drawn.WriteString("│ ")
		default:
			drawn.WriteString("  ")
		}
	}
	return drawn.String()
}

// hasLaterBranch reports whether another branch starts at a level before the tree returns to a lower level.
func hasLaterBranch(later []api.Step, level int) bool {
	next := slices.IndexFunc(later, func(s api.Step) bool { return s.Level < level || (s.Level == level && s.Branch) })
	return next >= 0 && later[next].Level == level
}

func itemsNote(items api.Items) string {
	note := fmt.Sprintf("%d/%d items", items.Done, items.Total)
	if items.Failed > 0 {
		note += fmt.Sprintf(", %d failed", items.Failed)
	}
	return note
}

// DeepestGuide bounds the indent of a tree, so that names stay in view.
const DeepestGuide = 6

// ValueLabel names the value that a run's state has under a key.
func ValueLabel(key string) string {
	if key == graph.InputKey {
		return "Input"
	}
	return "Value of " + key
}

var itemIndex = regexp.MustCompile(`\[(\d+)\]`)

// ItemOf returns the index of the outermost item of a map that a step is in, or -1.
func ItemOf(path string) int {
	match := itemIndex.FindStringSubmatch(path)
	if match == nil {
		return -1
	}
	index, _ := strconv.Atoi(match[1]) // the pattern takes only digits
	return index
}

// StepPath is a step's path for people, who count the rows of a file from 1.
func StepPath(path string) string {
	index := ItemOf(path)
	if rest, isInRow := strings.CutPrefix(path, fmt.Sprintf("%s[%d]/", graph.RowsNode, index)); isInRow {
		return fmt.Sprintf("row %d %s", index+1, rest)
	}
	return path
}
