package edit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"
)

// Change replaces the text of one file. If After is empty, the file is removed.
type Change struct {
	Path          string
	Before, After string

	// bundleFolder is set for a file that Plan.Bundle planned.
	bundleFolder string
}

// Changes is all that one set-up does.
type Changes []Change

// Diff shows the changes: first a line for each folder of Mimir's own files, and then a unified diff of the rest.
func (c Changes) Diff() string {
	var (
		folderLines, diffs strings.Builder
		listedFolders      []string
	)
	for _, change := range c {
		if change.bundleFolder == "" {
			edits := udiff.Lines(change.Before, change.After)
			diff, _ := udiff.ToUnified(change.Path, change.Path, change.Before, edits, 2) // the edits fit this text
			diffs.WriteString(diff)
			continue
		}
		if slices.Contains(listedFolders, change.bundleFolder) {
			continue
		}
		listedFolders = append(listedFolders, change.bundleFolder)
		sign := "+"
		if change.After == "" {
			sign = "-"
		}
		fmt.Fprintf(&folderLines, "%s Mimir's own files in %s\n", sign, change.bundleFolder)
	}
	return strings.ReplaceAll(folderLines.String()+diffs.String(), "\r\n", "\n")
}

// Apply writes each file atomically. It keeps the file's mode, and any symbolic link to the file.
func (c Changes) Apply() error {
	for _, change := range c {
		if err := change.apply(); err != nil {
			return fmt.Errorf("cannot write %s: %w", change.Path, err)
		}
	}
	return nil
}

func (c Change) apply() error {
	path := followLink(c.Path)

	// The target of a link is emptied and not removed, so that the link does not dangle.
	info, err := os.Lstat(c.Path)
	if c.After == "" && err == nil && info.Mode().IsRegular() {
		return c.remove(path)
	}

	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(c.After), 0o600, renameio.WithTempDir(folder))
}

// remove deletes a file, and the folders of its bundle that are left empty.
func (c Change) remove(path string) error {
	if err := os.Remove(path); err != nil || c.bundleFolder == "" {
		return err
	}
	for folder := filepath.Dir(path); strings.HasPrefix(folder, c.bundleFolder); folder = filepath.Dir(folder) {
		_ = os.Remove(folder) // it fails for a folder that is not empty
	}
	return nil
}

// followLink returns the file that a path leads to. That file need not exist yet.
func followLink(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	target, err := os.Readlink(path)
	switch {
	case err != nil:
		return path
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(filepath.Dir(path), target)
}
