package memory

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
)

// ProjectOfPastFolder returns the project of a folder in which an agent once worked. A folder whose settings cannot be
// read has no project, nor has one whose path is past the limit.
func (m *Memory) ProjectOfPastFolder(ctx context.Context, folder string) (project string, err error) {
	switch {
	case !repository.IsWorkFolder(folder) || checkNames(folder) != nil:
		return "", nil //nolint:nilerr // a path that is past the limit is no error of the import's
	case exists(folder):
		project, err = m.Project(ctx, op.Origin{Folder: folder}, "")
	default:
		project, err = m.projectOfGoneFolder(ctx, filepath.Clean(folder))
	}
	if _, isRefusal := errors.AsType[*op.Error](err); isRefusal {
		return "", nil
	}
	return project, err
}

// projectOfGoneFolder goes by the path alone, and leaves what is stored of that path as it is, since its disk may come
// back. The project is that of the repository that it was in or was a worktree of, or else the one of its name.
func (m *Memory) projectOfGoneFolder(ctx context.Context, folder string) (string, error) {
	for above := folder; repository.IsWorkFolder(above); above = filepath.Dir(above) {
		path := strings.TrimSuffix(above, repository.WorktreesSuffix)
		if exists(path) && repository.Find(path).GitDir != "" {
			return m.Project(ctx, op.Origin{Folder: path}, "")
		}
		known, isKnown, err := optional(m.store.Repository(ctx, m.asStored(path)))
		if err != nil || isKnown && !exists(path) {
			return known.Project, err
		}
	}
	return canonicalProject(ctx, m.store.View, filepath.Base(folder))
}

// RegisterPastFolder is ProjectOfPastFolder, and stores the project's name if that is new.
func (m *Memory) RegisterPastFolder(ctx context.Context, folder string) (string, error) {
	project, err := m.ProjectOfPastFolder(ctx, folder)
	if err != nil || project == "" {
		return "", err
	}
	if _, isKnown, err := optional(m.store.ProjectNamed(ctx, nameKey(project))); isKnown || err != nil {
		return project, err
	}
	err = m.write(ctx, op.Origin{}, func(w writer) (err error) {
		project, err = w.registerProject(project)
		return err
	})
	return project, err
}
