package history

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host/transcript"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

// leaveOut switches off the capture of some projects. It refuses a name that neither the store nor any transcript has,
// since after a typing mistake the project that was meant would be imported.
func (h *History) leaveOut(ctx context.Context, from op.Origin, names []string, folders []store.AgentFolder) error {
	if len(names) == 0 {
		return nil
	}
	projects := h.projectsIn(ctx, filesIn(folders))
	for _, name := range names {
		_, unknown := h.Memory.KnownProject(ctx, from, name)
		isNamed := func(project string) bool { return memory.SameName(project, name) }
		if unknown != nil && !slices.ContainsFunc(projects, isNamed) {
			return op.Errorf(op.CodeInvalidParams, "nothing was imported, since there is no project %.100q to leave out; "+
				"the transcripts are of %.2000s", name, strings.Join(projects, ", "))
		}
	}
	for _, name := range names {
		if _, err := h.Memory.SetCapture(ctx, from, api.Capture{Project: name}); err != nil {
			return err
		}
	}
	return nil
}

// projectsIn lists the projects of some transcripts. Of a file that has one session, it reads only the start.
func (h *History) projectsIn(ctx context.Context, files []file) []string {
	errEnough := errors.New("the folder is known")
	folders := map[string]bool{}
	for _, f := range files {
		// The import reports a transcript that cannot be read.
		_ = f.agent.ReadTranscript(ctx, f.path, &transcript.Cursor{}, func(entry transcript.Entry) error {
			folders[entry.Folder] = true
			if filepath.Ext(f.path) == ".db" {
				return nil
			}
			return errEnough
		})
	}

	projects := map[string]bool{}
	for folder := range folders {
		if project, _ := h.Memory.ProjectOfPastFolder(ctx, folder); project != "" {
			projects[project] = true
		}
	}
	return slices.Sorted(maps.Keys(projects))
}
