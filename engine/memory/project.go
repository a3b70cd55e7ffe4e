package memory

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mimir/engine/api"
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

// Place is Project with the reason. A caller with no folder has no project.
func (m *Memory) Place(ctx context.Context, from op.Origin, name string) (place Place, err error) {
	switch {
	case Clean(name) != "":
		place = Place{Project: name, Source: Explicit}
	case from.Project != "":
		place = Place{Project: from.Project, Source: "process_override"}
	case !filepath.IsAbs(from.Folder) || from.Folder == "/":
		return Place{Source: "none"}, nil
	default:
		if place, err = m.placeOf(ctx, inspect(from.Folder)); err != nil {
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
	f := inspect(folder)
	return cmp.Or(f.repository.Path, f.root)
}

func (m *Memory) placeOf(ctx context.Context, f folder) (Place, error) {
	place := Place{Source: "git_root", Path: f.root}
	switch name, err := f.configured(); {
	case name != "" || err != nil:
		return Place{name, "config", f.root}, err
	case f.repository.Path == "":
		return Place{filepath.Base(f.root), "dir_basename", f.root}, nil
	case f.repository.Remote != "":
		place.Source = "git_remote"
	}
	known, err := m.store.Repositories(ctx)
	if i := slices.IndexFunc(known, func(r store.Repository) bool { return r.Path == f.repository.Path && r.Remote == f.repository.Remote }); i >= 0 {
		place.Project = known[i].Project
	} else if err == nil {
		err = m.write(ctx, op.Origin{}, func(w writer) (err error) {
			place.Project, err = w.adopt(f.repository)
			return err
		})
	}
	return place, err
}

// adopt gives a repository its project for good: that of another clone, or else
// a name that no other repository has.
func (w writer) adopt(repo store.Repository) (string, error) {
	known, err := w.Repositories(w.ctx)
	if err != nil {
		return "", err
	}
	if own := slices.IndexFunc(known, func(r store.Repository) bool { return r.Path == repo.Path }); own > 0 {
		known[0], known[own] = known[own], known[0] // its own notes come before another clone's
	}
	taken := map[string]bool{}
	for _, other := range known {
		if sameRepository(other, repo) {
			repo.Project = other.Project
			return repo.Project, w.PutRepository(repo)
		}
		// One with no remote that has gone from its place may be this one, moved.
		if _, err := os.Stat(other.Path); err == nil || other.Remote != "" {
			taken[other.Project] = true
		}
	}
	name, err := w.nameFor(repo, taken)
	if err == nil {
		repo.Project, err = w.register(name)
	}
	if err != nil {
		return "", err
	}
	return repo.Project, w.PutRepository(repo)
}

// sameRepository takes a remote that was added, or moved to another owner, for
// the same, and one of another name for a new clone in an old one's place.
func sameRepository(a, b store.Repository) bool {
	if a.Path != b.Path {
		return a.Remote != "" && strings.EqualFold(a.Remote, b.Remote)
	}
	return a.Remote == "" || b.Remote == "" || strings.EqualFold(filepath.Base(a.Remote), filepath.Base(b.Remote))
}

func (w writer) nameFor(repo store.Repository, taken map[string]bool) (string, error) {
	address := strings.TrimSuffix(cmp.Or(repo.Remote, repo.Path), ".git")
	short := filepath.Base(address)
	// Engram named a project after its folder, and what was imported under that name is this repository's.
	for _, name := range []string{short, filepath.Base(repo.Path)} {
		if project, found, err := optional(w.ProjectNamed(w.ctx, nameKey(name))); err != nil || found && !taken[project] {
			return project, err
		}
	}
	qualified := filepath.Base(filepath.Dir(address)) + "/" + short
	names := []string{short, qualified}
	for n := 0; ; n++ {
		project, err := canonical(w.ctx, w.View, names[n])
		if err != nil || !taken[project] {
			return project, err
		}
		names = append(names, fmt.Sprintf("%s-%d", qualified, n+2))
	}
}

// Labelled returns the project that a client means by the name of its folder,
// which it registered its session under. Where a project has that very name,
// only a session that is live can stand for another.
func (m *Memory) Labelled(ctx context.Context, label string) (string, error) {
	named, exists, err := optional(m.store.ProjectNamed(ctx, nameKey(label)))
	if err != nil {
		return "", err
	}
	session, found, err := optional(m.store.SessionLabelled(ctx, Clean(label)))
	if found && (!exists || stateOf(session) == api.SessionLive) {
		return session.Project, nil
	}
	return cmp.Or(named, Clean(label)), err
}

// standsAlone reports whether a name is that of a project which belongs to no repository.
func (m *Memory) standsAlone(ctx context.Context, name string) (bool, error) {
	project, exists, err := optional(m.store.ProjectNamed(ctx, nameKey(name)))
	if !exists {
		return false, err
	}
	known, err := m.store.Repositories(ctx)
	return !slices.ContainsFunc(known, func(r store.Repository) bool { return r.Project == project }), err
}
