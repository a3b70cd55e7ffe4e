package files

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"mimir/engine/internal/workspace"
	"mimir/engine/textual"
)

type listArguments struct {
	Path   string   `json:"target_directory"`
	Ignore []string `json:"ignore_globs,omitempty"`
}

func (w *Workspace) list(in *listArguments) (action, error) {
	folder, err := w.Locate(in.Path)
	in.Path = folder.Path()
	list := func() ([]string, error) {
		entries, err := readFolder(folder)
		return w.namesOf(folder, entries, in.Ignore), err
	}
	if w.IsForProgram {
		return action{List: list}, err
	}
	return action{Do: func(context.Context) (string, error) {
		names, err := list()
		return textual.ShortenMiddle(cmp.Or(strings.Join(names, "\n"), "The folder is empty."), ShownBytes), err
	}}, err
}

func readFolder(folder workspace.Location) (entries []fs.DirEntry, _ error) {
	err := folder.InRoot(func(root *os.Root) error {
		info, err := root.Stat(folder.Inside)
		if err != nil || !info.IsDir() {
			return fmt.Errorf("there is no folder %s", folder.Path())
		}
		entries, err = fs.ReadDir(root.FS(), folder.Inside)
		return err
	})
	return entries, err
}

// namesOf lists the subfolders and then the files, without those that are hidden, ignored or private.
func (w *Workspace) namesOf(folder workspace.Location, entries []fs.DirEntry, ignored []string) []string {
	subfolders := []string{}
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		matches := func(glob string) bool { return doublestar.MatchUnvalidated(strings.TrimSuffix(glob, "/"), name) }
		if name[0] == '.' || slices.ContainsFunc(ignored, matches) {
			continue
		}
		if !entry.IsDir() {
			files = append(files, name)
		} else if !w.IsPrivate(filepath.Join(folder.Path(), name)) {
			subfolders = append(subfolders, name+"/")
		}
	}
	return append(subfolders, files...)
}
