package changes

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/host/all"
	"mimir/engine/internal/workspace"
)

// This file tells which files of a worktree can make git or a coding agent run commands.

// Holds reports whether a file is one of the worktree's own, and none from which git or an agent takes commands to run.
func (p *Workplace) Holds(path string) bool {
	name, isInside := strings.CutPrefix(path, p.Worktree.Path+"/")
	return p.Worktree.Path != "" && isInside && !givesCommands(name)
}

func givesCommands(name string) bool {
	isSettings := func(part string) bool { return part == ".git" || all.IsSettingsName(part) }
	return slices.ContainsFunc(strings.Split(strings.ToLower(name), "/"), isSettings)
}

// ChangedSettings returns the files of the worktree from which a coding agent takes commands to run, and that are not
// as the user has them. A confined command may have written those.
func (p *Workplace) ChangedSettings() (names []string) {
	if p.Worktree.Path == "" {
		return nil
	}
	for folder := p.Roots.Open[0]; workspace.Within(p.Worktree.Path, folder); folder = filepath.Dir(folder) {
		entries, _ := os.ReadDir(folder) // the agent cannot read it either
		for _, entry := range entries {
			if all.IsSettingsName(entry.Name()) {
				names = append(names, p.differingFrom(p.repository.Root, filepath.Join(folder, entry.Name()))...)
			}
		}
	}
	return names
}

// differingFrom returns the files at or under a path of the worktree that the checkout lacks, or has otherwise.
func (p *Workplace) differingFrom(checkout, top string) (names []string) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, p.Worktree.Path+"/")
		if err == nil && !entry.IsDir() && contentOf(p.Worktree.Path, name) != contentOf(checkout, name) {
			names = append(names, name)
		}
		return nil // what cannot be read gives no commands
	})
	return names
}

// contentOf returns a file's text, or a link's target.
func contentOf(root, name string) string {
	if target, err := os.Readlink(filepath.Join(root, name)); err == nil {
		return "link to " + target
	}
	text, _ := workspace.Location{Root: root, Inside: name}.Contents() // a file that is not there has none
	return string(text)
}
