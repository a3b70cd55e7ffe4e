package format

import (
	"fmt"

	"mimir/engine/api"
)

// FolderSummary gives the state of a folder, in a line.
func FolderSummary(f api.Folder) string {
	switch {
	case f.State == api.FolderRemoved:
		return "removed by an agent"
	case f.State == api.FolderIndexing && f.Progress.Total > 0:
		return fmt.Sprintf("indexing, %d of %d files", f.Progress.Done, f.Progress.Total)
	case f.State == api.FolderIdle:
		f.State = "not watched until Mimir runs"
	}
	return fmt.Sprintf("%s, %d skipped, %s", Count(f.Indexed, "file"), f.Skipped, f.State)
}

// EmbeddingStatus gives the progress of embedding memory, in a line.
func EmbeddingStatus(e api.Embedding) string {
	if e.Model == "" {
		return "no model, so search is by words only; --embed-model names one"
	}
	state := "up to date"
	if e.Backlog > 0 {
		state = fmt.Sprint(e.Backlog, " to go")
	}
	refused := ""
	if e.Refused > 0 {
		refused = fmt.Sprint(e.Refused, " refused by the model")
	}
	return Join(e.Model, state, refused, e.Problem)
}
