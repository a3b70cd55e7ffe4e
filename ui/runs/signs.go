package runs

import (
	"mimir/engine/api"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/widget"
)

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

// StatusSign returns the mark of a run, and its colour.
func StatusSign(s *widget.Shell, r api.Run) (sign string, style themes.Style) {
	if r.Status == api.RunCompleted && r.Failures > 0 {
		return "!", stepStyle(s, api.StepRetrying)
	}
	status := api.StepStatus(r.Status) // every other status of a run is also a status of a step
	if r.Hold != "" {
		status = api.StepInterrupted
	} else if r.Status == api.RunPaused {
		status = api.StepAsking
	}
	return format.StepSign(status), stepStyle(s, status)
}
