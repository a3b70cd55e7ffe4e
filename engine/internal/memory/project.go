package memory

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
	"mimir/store"
)

var nameSeparators = regexp.MustCompile(`[\s_-]+`)

// nameKey is the same for two spellings of one name.
func nameKey(name string) string {
	return nameSeparators.ReplaceAllString(norm.NFC.String(strings.ToLower(Clean(name))), "-")
}

// SameName reports whether two names differ only in case, spacing, - and _.
func SameName(a, b string) bool { return nameKey(a) == nameKey(b) }

// canonicalProject returns the project that a name or an alias stands for. An unknown name is returned cleaned.
func canonicalProject(ctx context.Context, view store.View, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	key := nameKey(name)
	if key == store.NoProject {
		return key, nil
	}
	project, _, err := optional(view.ProjectNamed(ctx, key))
	return cmp.Or(project, Clean(name)), err
}

// registerProject is canonicalProject for a write, and stores a name that is new. The first spelling of a name stays.
func (w writer) registerProject(name string) (string, error) {
	project, err := canonicalProject(w.ctx, w.View, name)
	if err != nil || store.AsStored(project) == "" {
		return "", err
	}
	return project, w.NameProject(nameKey(project), project)
}

// ResolvedProject is a project, and how it was found.
type ResolvedProject struct {
	Project string
	// Source says what determined the project, in Engram's terms, such as "git_remote".
	Source string
	// Path is the root of the checkout, if the project was found from a folder.
	Path string
}

// Explicit is the Source of a project that the caller named.
const Explicit = "explicit"

// Project returns the named project, or with no name the caller's own.
func (m *Memory) Project(ctx context.Context, from op.Origin, name string) (string, error) {
	resolved, err := m.ResolveProject(ctx, from, name)
	return resolved.Project, err
}

// ResolveProject is Project, and also says how the project was found. A caller with no folder, or in the home folder,
// has no project.
func (m *Memory) ResolveProject(ctx context.Context, from op.Origin, name string) (ResolvedProject, error) {
	var resolved ResolvedProject
	var err error
	switch {
	case Clean(name) != "":
		resolved = ResolvedProject{Project: name, Source: Explicit}
	case from.Project != "":
		resolved = ResolvedProject{Project: from.Project, Source: "process_override"}
	case !repository.IsWorkFolder(from.Folder):
		return ResolvedProject{Source: "none"}, nil
	default:
		if resolved, err = m.projectOfFolder(ctx, from.Folder); err != nil {
			return resolved, err
		}
	}
	resolved.Project, err = canonicalProject(ctx, m.store.View, resolved.Project)
	return resolved, err
}

// KnownProject is Project for a filter, in which a name that no project has is a mistake.
func (m *Memory) KnownProject(ctx context.Context, from op.Origin, name string) (string, error) {
	_, isKnown, err := optional(m.store.ProjectNamed(ctx, nameKey(name)))
	if err == nil && !isKnown && !SameName(name, store.NoProject) {
		err = op.Errorf(api.CodeProjectNotFound,
			"there is no project %.100q; `mimir-tui memory projects` lists them", Clean(name))
	}
	if err != nil {
		return "", err
	}
	return m.Project(ctx, from, name)
}

// RootFolder returns the repository that a folder is in, or else the folder. It is the same for every worktree.
func (m *Memory) RootFolder(folder string) string {
	if !filepath.IsAbs(folder) || folder == "/" {
		return ""
	}
	return Clean(repository.Find(folder).Path)
}

func (m *Memory) projectOfFolder(ctx context.Context, folder string) (ResolvedProject, error) {
	checkout := repository.Find(folder)
	if name, err := configuredProject(folder, checkout); name != "" || err != nil {
		return ResolvedProject{Project: name, Source: "config", Path: checkout.Root}, err
	}
	known, err := m.repositoryEntry(ctx, checkout)
	source := "git_root"
	if checkout.GitDir == "" {
		source = "dir_basename"
	} else if known.Remote != "" {
		source = "git_remote"
	}
	return ResolvedProject{Project: known.Project, Source: source, Path: checkout.Root}, err
}

// hasNotesUnderFolderName reports whether a project has the folder's name and belongs to no other folder, as after an
// import from Engram.
func (m *Memory) hasNotesUnderFolderName(ctx context.Context, folder string) (bool, error) {
	project, found, err := optional(m.store.ProjectNamed(ctx, nameKey(filepath.Base(folder))))
	if !found {
		return false, err
	}
	known, err := m.store.Repositories(ctx)
	owners := slices.DeleteFunc(known, func(r store.Repository) bool { return r.Project != project })
	isEarlierOwner := func(r store.Repository) bool { return r.Path == folder && r.Stamp == "" && r.Remote == "" }
	return len(owners) == 0 || slices.ContainsFunc(owners, isEarlierOwner), err
}
