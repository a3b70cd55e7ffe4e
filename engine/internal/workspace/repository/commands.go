package repository

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The search for repositories inside a folder comes before each command, so it is kept short.
const (
	maxSearchDepth     = 3
	maxSearchedFolders = 500
)

// CommandSources returns the files and folders in a folder from which git takes commands to run: each .git near its
// top, and the folder of hooks that its repository names.
func CommandSources(folder string) (paths []string) {
	if hooks := Find(folder).hooksFolder(); strings.HasPrefix(hooks, folder+"/") {
		paths = append(paths, hooks)
	}

	level := []string{folder}
	searched := 0
	for depth := 0; depth <= maxSearchDepth; depth++ {
		var deeper []string
		for _, dir := range level[:min(len(level), maxSearchedFolders-searched)] {
			searched++
			hasGit, subfolders := readFolder(dir)
			if hasGit {
				paths = append(paths, followLinks(filepath.Join(dir, ".git")))
			}
			deeper = append(deeper, subfolders...)
		}
		level = deeper
	}
	return paths
}

func readFolder(dir string) (hasGit bool, subfolders []string) {
	entries, _ := os.ReadDir(dir) // a command cannot read it either
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == ".git":
			hasGit = true
		case entry.Type() == fs.ModeDir && name != "node_modules":
			subfolders = append(subfolders, filepath.Join(dir, name))
		}
	}
	return hasGit, subfolders
}

// hooksFolder returns the folder that core.hooksPath names, if the repository sets that.
func (c Checkout) hooksFolder() string {
	for _, key := range c.settings().Section("core").Keys() {
		if strings.EqualFold(key.Name(), "hooksPath") {
			return followLinks(absoluteFrom(c.Root, key.String()))
		}
	}
	return ""
}
