package hostfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/internal/proc"
	"mimir/engine/internal/proc/scratch"
)

// maxGitBytes is how much is searched of the objects of one git store, so that a preview does not take minutes.
const maxGitBytes = 256 << 20

var (
	errStoreTooLarge = fmt.Errorf("only the first %d MiB of a git store are searched", maxGitBytes>>20)
	errFound         = errors.New("the target was found")
)

// IsInGitStore reports whether any object in a git store holds a target. Objects that the store only borrows from
// another repository do not count.
func IsInGitStore(ctx context.Context, gitDir string, target Target) (bool, error) {
	view, err := scratch.New(os.TempDir(), "mimir-objects-")
	if err != nil {
		return false, err
	}
	defer view.Close()
	if err := linkObjects(gitDir, view.Path); err != nil {
		return false, err
	}

	search := &streamSearch{target: target}
	var complaint strings.Builder
	err = proc.Run(ctx, proc.Spec{
		Command: []string{"git", "--git-dir", view.Path, "cat-file", "--batch-all-objects", "--batch", "--unordered"},
		Dir:     view.Path, Env: []string{"LC_ALL=C"}, Stdout: search, Stderr: &complaint, Detached: true,
	})
	switch {
	case search.isFound || search.searchPending():
		return true, nil
	case search.total > maxGitBytes:
		return false, errStoreTooLarge
	case err != nil:
		return false, fmt.Errorf("git cat-file: %.200s (%w)", strings.TrimSpace(complaint.String()), err)
	}
	return false, nil
}

// linkObjects makes a repository that has links to a store's own objects, and none of its settings or alternates.
func linkObjects(gitDir, view string) error {
	folders, err := os.ReadDir(filepath.Join(gitDir, "objects"))
	if err != nil {
		return err
	}
	err = errors.Join(
		os.Mkdir(filepath.Join(view, "objects"), 0o700),
		os.Mkdir(filepath.Join(view, "refs"), 0o700),
		os.WriteFile(filepath.Join(view, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600))
	for _, folder := range folders {
		if name := folder.Name(); err == nil && name != "info" {
			err = os.Symlink(filepath.Join(gitDir, "objects", name), filepath.Join(view, "objects", name))
		}
	}
	return err
}

// streamSearch looks for a target in all that is written to it. It refuses further writes once it has found the target,
// or has had maxGitBytes.
type streamSearch struct {
	target  Target
	pending []byte
	total   int64
	isFound bool
}

func (s *streamSearch) Write(data []byte) (int, error) {
	s.total += int64(len(data))
	if s.total > maxGitBytes {
		return 0, errStoreTooLarge
	}
	s.pending = append(s.pending, data...)
	overlap := s.target.overlap()
	if len(s.pending) < max(leastWindow, 2*overlap) {
		return len(data), nil
	}
	s.isFound = s.searchPending()
	if s.isFound {
		return 0, errFound
	}
	s.pending = append(s.pending[:0], s.pending[len(s.pending)-overlap:]...)
	return len(data), nil
}

func (s *streamSearch) searchPending() bool {
	holds := func(text string) bool { return len(window{text: text}.spans(s.target)) > 0 }
	text := string(s.pending)
	withoutZeros := strings.ReplaceAll(text, "\x00", "") // which is how ASCII reads in UTF-16 of either order
	return holds(text) || len(withoutZeros) < len(text) && holds(withoutZeros)
}
