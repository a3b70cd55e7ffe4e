package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// CheckoutSince returns a commit of the checkout that can be compared with an earlier one. If the ignore rules have
// changed since, the files that they now hide or show are not taken for deleted or new.
func (r Repository) CheckoutSince(ctx context.Context, before Commit) (Commit, error) {
	s, err := r.SnapshotCheckout(ctx)
	if err != nil {
		return "", err
	}
	defer s.Close()
	change := Change{Before: before, After: s.Commit}
	changed, err := r.Paths(ctx, change)
	if err != nil || !slices.ContainsFunc(changed, isIgnoreFile) {
		return s.Commit, err
	}

	added, err := r.paths(ctx, change, "--diff-filter=A")
	if err != nil {
		return "", err
	}
	nowShown, err := s.ignoredBy(ctx, before, added)
	if err == nil && len(nowShown) > 0 {
		_, err = s.git.fedPaths(nowShown).run(ctx, "update-index", "--force-remove", "-z", "--stdin")
	}
	if err != nil {
		return "", err
	}
	deleted, err := r.paths(ctx, change, "--diff-filter=D")
	if err != nil {
		return "", err
	}
	nowHidden := slices.DeleteFunc(deleted, func(name string) bool { return !isFileIn(r.Root, name) })
	if _, err := s.finish(ctx, nowHidden, "Uncommitted changes", s.Commit); err != nil {
		return "", err
	}
	return s.Commit, nil
}

func isIgnoreFile(name string) bool { return path.Base(name) == ".gitignore" }

// ignoredBy returns those of some names that the ignore rules of a commit hide.
func (s *Snapshot) ignoredBy(ctx context.Context, commit Commit, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	g := s.repository.git()
	files, err := g.list(ctx, "ls-tree", "-r", "-z", "--name-only", commit)
	if err != nil {
		return nil, err
	}
	rulesFolder := filepath.Join(s.temporary.Path, "rules")
	if err := os.Mkdir(rulesFolder, 0o700); err != nil {
		return nil, err
	}
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return !isIgnoreFile(name) }) {
		rules, err := g.run(ctx, "cat-file", "blob", commit+":"+name)
		if err != nil {
			return nil, err
		}
		target := filepath.Join(rulesFolder, name)
		_ = os.MkdirAll(filepath.Dir(target), 0o700) // the write reports a failure
		if err := os.WriteFile(target, []byte(rules), 0o600); err != nil {
			return nil, err
		}
	}

	g.folder = rulesFolder
	ignored, err := g.fedPaths(names).list(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	if exitedWith(err, 1) {
		return nil, nil
	}
	return ignored, err
}
