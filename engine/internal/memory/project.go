package memory

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
	"mimir/store"
)

var nameJoints = regexp.MustCompile(`[\s_-]+`)

// nameKey is the same for two spellings of one name.
func nameKey(name string) string {
	return nameJoints.ReplaceAllString(norm.NFC.String(strings.ToLower(Clean(name))), "-")
}

// SameName reports whether two names differ only in case, spacing, - and _.
func SameName(a, b string) bool { return nameKey(a) == nameKey(b) }

// canonical returns the project that a name or an alias stands for, or a new name as it is.
func canonical(ctx context.Context, view store.View, name string) (string, error) {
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

// register is canonical for a write. The first spelling of a name stays.
func (w writer) register(name string) (string, error) {
	project, err := canonical(w.ctx, w.View, name)
	if err != nil || store.AsStored(project) == "" {
		return "", err
	}
	return project, w.NameProject(nameKey(project), project)
}

// Place is a project, and how it was found.
type Place struct{ Project, Source, Path string }

// Explicit is the Source of a project that the caller named.
const Explicit = "explicit"

// Project returns the named project, or with no name the caller's own.
func (m *Memory) Project(ctx context.Context, from op.Origin, name string) (string, error) {
	place, err := m.Place(ctx, from, name)
	return place.Project, err
}

// Place is Project with the reason. A caller with no folder, or in the home folder, has no project.
func (m *Memory) Place(ctx context.Context, from op.Origin, name string) (place Place, err error) {
	switch {
	case Clean(name) != "":
		place = Place{Project: name, Source: Explicit}
	case from.Project != "":
		place = Place{Project: from.Project, Source: "process_override"}
	case !repository.IsWorkFolder(from.Folder):
		return Place{Source: "none"}, nil
	default:
		if place, err = m.placeOf(ctx, from.Folder); err != nil {
			return place, err
		}
	}
	place.Project, err = canonical(ctx, m.store.View, place.Project)
	return place, err
}

// Home returns the repository that a folder is in, or else the folder. It is the same for every worktree.
func (m *Memory) Home(folder string) string {
	if !filepath.IsAbs(folder) || folder == "/" {
		return ""
	}
	return Clean(repository.Find(folder).Path)
}

func (m *Memory) placeOf(ctx context.Context, folder string) (Place, error) {
	checkout := repository.Find(folder)
	if name, err := configuredProject(folder, checkout); name != "" || err != nil {
		return Place{name, "config", checkout.Root}, err
	}
	known, err := m.projectOf(ctx, checkout)
	source := "git_root"
	if checkout.GitDir == "" {
		source = "dir_basename"
	} else if known.Remote != "" {
		source = "git_remote"
	}
	return Place{known.Project, source, checkout.Root}, err
}

// keepsItsName reports whether notes were kept under a folder's name, in a project that is no other folder's.
// That is so after an import from Engram.
func (m *Memory) keepsItsName(ctx context.Context, folder string) (bool, error) {
	project, found, err := optional(m.store.ProjectNamed(ctx, nameKey(filepath.Base(folder))))
	if !found {
		return false, err
	}
	known, err := m.store.Repositories(ctx)
	owners := slices.DeleteFunc(known, func(r store.Repository) bool { return r.Project != project })
	isEarlierOwner := func(r store.Repository) bool { return r.Path == folder && r.Stamp == "" && r.Remote == "" }
	return len(owners) == 0 || slices.ContainsFunc(owners, isEarlierOwner), err
}
