package runs

import (
	"fmt"

	"mimir/engine/api"
	"mimir/themes"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

var signs = map[api.StepStatus]string{
	api.StepPending: "○", api.StepSkipped: "–", api.StepQueued: "○", api.StepRunning: "●", api.StepWaiting: "◐",
	api.StepStreaming: "●", api.StepRetrying: "↻", api.StepAsking: "◆", api.StepInterrupted: "‖",
	api.StepCompleted: "✓", api.StepFailed: "✗", api.StepCancelled: "⊘",
}

// Sign returns the mark of a status, which carries its meaning without colour.
func Sign(status api.StepStatus) string { return signs[status] }

func stepStyle(s *widget.Shell, status api.StepStatus) themes.Style {
	switch status {
	case api.StepRunning, api.StepWaiting, api.StepStreaming:
		return s.Accent
	case api.StepRetrying, api.StepAsking, api.StepInterrupted:
		return s.Warn
	case api.StepCompleted:
		return s.Good
	case api.StepFailed:
		return s.Bad
	default:
		return s.Dim
	}
}

// Look returns the mark of a run, and its colour.
func Look(s *widget.Shell, r api.Run) (sign string, style themes.Style) {
	if r.Status == api.RunCompleted && r.Failures > 0 {
		return "!", stepStyle(s, api.StepRetrying)
	}
	like := api.StepStatus(r.Status) // every other status of a run is one of a step too
	if r.Hold != "" {
		like = api.StepInterrupted
	} else if r.Status == api.RunPaused {
		like = api.StepAsking
	}
	return Sign(like), stepStyle(s, like)
}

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
		return "on hold, because Mimir was started with another model server than it began on"
	case api.HoldCrashing:
		return "on hold, because it was interrupted three times with no progress"
	}
	return ""
}

// StatusNote says what a step is doing, where its sign and its note leave that out.
func StatusNote(step api.Step) string {
	switch {
	case step.Folded > 0 && step.Status != api.StepFailed:
		return widget.Join(step.Note, widget.Count(step.Folded, "earlier call"))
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

func itemsNote(items api.Items) string {
	note := fmt.Sprintf("%d/%d items", items.Done, items.Total)
	if items.Failed > 0 {
		note += fmt.Sprintf(", %d failed", items.Failed)
	}
	return note
}

// Where names the endpoint or the worker of a step's model call, if there was a choice.
func Where(step api.Step) string {
	if step.Where == "" {
		return ""
	}
	return "@" + safe.Line(step.Where)
}
