package memory

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
	"mimir/store"
)

// observedCheckout is a repository or a plain folder as it is on disk now, before it has a project.
type observedCheckout struct {
	store.Repository
	rootCommits []string
}

// asStored returns a path or a name in the form that the store keeps: cleaned, and without redacted text.
func (m *Memory) asStored(name string) string { return m.filter.WithoutRedacted(Clean(name)) }

// observe reads a checkout's remote and root commits with git.
func (m *Memory) observe(ctx context.Context, c repository.Checkout, known []store.Repository) observedCheckout {
	// The stamps are taken first, so that a commit made meanwhile is noticed next time.
	stamp := c.Stamp(false)
	stampUntilCommit := c.Stamp(true)
	s := observedCheckout{
		Repository: store.Repository{
			Path: m.asStored(c.Path), Remote: m.asStored(c.Remote()), FileID: c.FileID(), Stamp: stamp,
		},
		rootCommits: c.RootCommits(ctx),
	}
	if len(s.rootCommits) == 0 {
		s.Stamp = stampUntilCommit
	}
	var paths []string
	for _, other := range known {
		paths = append(paths, other.Path)
	}
	s.rootCommits = append(s.rootCommits, c.RootsBeyondShallow(ctx, s.rootCommits, paths)...)
	return s
}

// repositoryEntry returns the stored entry of a checkout, which names its project. A checkout that is new or has
// changed is inspected with git, and is given its project.
func (m *Memory) repositoryEntry(ctx context.Context, c repository.Checkout) (store.Repository, error) {
	known, _, err := optional(m.store.Repository(ctx, m.asStored(c.Path)))
	if err != nil || known.Stamp == c.Stamp(false) || known.Stamp == c.Stamp(true) {
		return known, err
	}
	all, err := m.store.Repositories(ctx)
	if err != nil {
		return known, err
	}
	legacy := m.observeLegacy(ctx, all)
	s := m.observe(ctx, c, all)

	err = m.write(ctx, op.Origin{}, func(w writer) (err error) {
		for _, old := range legacy {
			if err := w.PutRepository(old.Repository, old.rootCommits); err != nil {
				return err
			}
		}
		if s.Project, err = w.chooseProject(s); err != nil {
			return err
		}
		return w.PutRepository(s.Repository, s.rootCommits)
	})
	return s.Repository, err
}

// observeLegacy inspects the checkouts that an earlier version of Mimir stored with only a path and a remote, so that
// their clones can be matched by root commit.
func (m *Memory) observeLegacy(ctx context.Context, known []store.Repository) (observed []observedCheckout) {
	for _, old := range known {
		if old.Stamp != "" || !exists(old.Path) {
			continue
		}
		c := repository.Find(old.Path)
		if !sameFolder(c.Path, old.Path) || !compatibleRemotes(old.Remote, c.Remote()) {
			continue
		}
		s := m.observe(ctx, c, known)
		s.Project = old.Project
		listed := slices.ContainsFunc(known, func(r store.Repository) bool { return r.Path == s.Path })
		if s.Path == old.Path || !listed {
			observed = append(observed, s)
		}
	}
	return observed
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// compatibleRemotes reports whether two remotes may be one repository's. A remote may have been added since, or moved
// to another owner.
func compatibleRemotes(a, b string) bool {
	return a == "" || b == "" || strings.EqualFold(filepath.Base(a), filepath.Base(b))
}

// chooseProject returns the project that the checkout had, or else that of another clone, or else a new one.
func (w writer) chooseProject(s observedCheckout) (string, error) {
	known, err := w.Repositories(w.ctx)
	if err != nil {
		return "", err
	}
	histories, err := w.RootCommits(w.ctx)
	if err != nil {
		return "", err
	}

	// The candidates for the project, by the evidence for each.
	var byPath, byFileID, byRemote string
	for _, other := range known {
		switch {
		case other.Path == s.Path:
			if s.continues(other, histories[other.Project]) {
				byPath = other.Project
			}
		case s.FileID != "" && s.FileID == other.FileID: // the checkout was moved
			byFileID = other.Project
		case s.Remote != "" && strings.EqualFold(s.Remote, other.Remote):
			byRemote = other.Project
		}
	}
	byHistory := s.projectByHistory(histories, byRemote)

	if byPath != "" && byHistory != "" && len(histories[byPath]) == 0 {
		// A folder that was only looked at before a clone was put in it has no notes to keep.
		if notes, err := w.Corpus(w.ctx, store.NotesShelf, byPath); err != nil || notes.Records == 0 {
			return byHistory, err
		}
	}
	if project := cmp.Or(byPath, byFileID, byHistory, byRemote); project != "" {
		return project, nil
	}
	name, err := w.nameFor(s.Repository, takenProjects(known, histories))
	if err != nil {
		return "", err
	}
	return w.registerProject(name)
}

func (s observedCheckout) sharesHistory(rootCommits []string) bool {
	return slices.ContainsFunc(s.rootCommits, func(hash string) bool { return slices.Contains(rootCommits, hash) })
}

// continues reports whether this is the same checkout that was at its path before, rather than a replacement.
func (s observedCheckout) continues(before store.Repository, rootCommits []string) bool {
	if len(rootCommits) == 0 {
		return compatibleRemotes(before.Remote, s.Remote)
	}
	sameCopy := s.FileID != "" && s.FileID == before.FileID
	sameRemote := s.Remote != "" && strings.EqualFold(s.Remote, before.Remote)
	legacyMatch := before.Stamp == "" && compatibleRemotes(before.Remote, s.Remote)
	return s.sharesHistory(rootCommits) || sameCopy || sameRemote || legacyMatch
}

// projectByHistory returns a project that has one of the root commits. Earlier versions gave the forks of a
// repository a project each, so there may be several.
func (s observedCheckout) projectByHistory(histories map[string][]string, preferred string) string {
	var projects []string
	for project, rootCommits := range histories {
		if s.sharesHistory(rootCommits) {
			projects = append(projects, project)
		}
	}
	if len(projects) == 0 {
		return ""
	}
	if slices.Contains(projects, preferred) {
		return preferred
	}
	return slices.Min(projects)
}

// takenProjects returns the projects that belong to a checkout. If an earlier version stored only a checkout's path
// and nothing is there now, the checkout may have been moved, so its project's name is free.
func takenProjects(known []store.Repository, histories map[string][]string) map[string]bool {
	taken := map[string]bool{}
	for project := range histories {
		taken[project] = true
	}
	for _, r := range known {
		if r.Stamp != "" || r.Remote != "" || exists(r.Path) {
			taken[r.Project] = true
		}
	}
	return taken
}

// nameFor chooses a project name that is not taken: "repo", then "owner/repo", then "owner/repo-2" and so on.
func (w writer) nameFor(repo store.Repository, taken map[string]bool) (string, error) {
	address := strings.TrimSuffix(cmp.Or(repo.Remote, repo.Path), ".git")
	short := filepath.Base(address)
	// Engram named a project after its folder, and what was imported under that name is this repository's.
	for _, name := range []string{short, filepath.Base(repo.Path)} {
		project, found, err := optional(w.ProjectNamed(w.ctx, nameKey(name)))
		if err != nil || (found && !taken[project]) {
			return project, err
		}
	}
	qualified := strings.TrimLeft(filepath.Base(filepath.Dir(address))+"/"+short, "/")
	names := []string{short, qualified}
	for n := 0; ; n++ {
		project, err := canonicalProject(w.ctx, w.View, names[n])
		if err != nil || !taken[project] {
			return project, err
		}
		names = append(names, fmt.Sprintf("%s-%d", qualified, n+2))
	}
}
