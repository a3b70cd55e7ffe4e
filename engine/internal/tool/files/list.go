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

	"mimir/engine/textual"
)

type listing struct {
	Path   string   `json:"target_directory"`
	Ignore []string `json:"ignore_globs,omitempty"`
}

func (w *Workspace) list(in *listing) (action, error) {
	place, err := w.Locate(in.Path)
	in.Path = place.Path()
	return action{Do: func(context.Context) (string, error) {
		var folders, files []string
		err := place.InRoot(func(root *os.Root) error {
			if info, err := root.Stat(place.Inside); err != nil || !info.IsDir() {
				return fmt.Errorf("there is no folder %s", place.Path())
			}
			entries, err := fs.ReadDir(root.FS(), place.Inside)
			for _, entry := range entries {
				name := entry.Name()
				ignores := func(glob string) bool { return doublestar.MatchUnvalidated(strings.TrimSuffix(glob, "/"), name) }
				switch {
				case name[0] == '.' || slices.ContainsFunc(in.Ignore, ignores):
				case !entry.IsDir():
					files = append(files, name)
				case !w.IsPrivate(filepath.Join(in.Path, name)):
					folders = append(folders, name+"/")
				}
			}
			return err
		})
		return textual.ShortenMiddle(cmp.Or(strings.Join(append(folders, files...), "\n"), "The folder is empty."), ShownBytes), err
	}}, err
}
