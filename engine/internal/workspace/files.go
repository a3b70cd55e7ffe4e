package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"mimir/engine/graph"
)

type writing struct {
	Path     string `json:"file_path"`
	Contents string `json:"contents"`
}

func (w *Workspace) write(in *writing) (Action, error) {
	place, err := w.Locate(in.Path)
	if err != nil {
		return Action{}, err
	}
	in.Path = place.Path()
	check := func() error { return w.checkReadWhole(place) }
	return Action{File: in.Path, Check: check, Do: func(context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		if err := place.put(in.Contents, check); err != nil {
			return "", err
		}
		w.Remember(Seen{Path: in.Path, Digest: w.digest([]byte(in.Contents))})
		return fmt.Sprintf("Wrote %d bytes to %s.", len(in.Contents), place.Inside), nil
	}}, place.regularOrAbsent()
}

var errTooLarge = errors.New("the file would pass the limit of 4 MiB")

// put replaces the file whole, so that a crash leaves no half and a hard link leads nowhere else.
// Its draft lies beside it, where renameio would make one in the root, which may be another mount.
// The check comes after the slow work of writing the draft, just before the rename.
func (p Place) put(text string, check func() error) error {
	if len(text) > graph.MaxBytes {
		return errTooLarge
	}
	return p.in(func(root *os.Root) error {
		draft := filepath.Join(filepath.Dir(p.Inside), ".mimir-"+rand.Text())
		if err := root.MkdirAll(filepath.Dir(p.Inside), 0o777); err != nil {
			return err
		}
		file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		if old, statErr := root.Stat(p.Inside); statErr == nil {
			err = file.Chmod(old.Mode().Perm())
		}
		_, writeErr := file.WriteString(text)
		err = errors.Join(err, writeErr, file.Sync(), file.Close())
		if err == nil {
			err = check()
		}
		if err == nil {
			err = root.Rename(draft, p.Inside)
		}
		if err != nil {
			return errors.Join(err, root.Remove(draft))
		}
		return nil
	})
}

type removing struct {
	Path string `json:"target_file"`
}

// remove takes a link itself, and not what it leads to.
func (w *Workspace) remove(in *removing) (Action, error) {
	name := filepath.Clean(in.Path)
	place, err := w.Locate(filepath.Dir(name))
	if err != nil {
		return Action{}, err
	}
	place.Inside = filepath.Join(place.Inside, filepath.Base(name))
	if !place.isLink() {
		if place, err = w.Locate(name); err != nil {
			return Action{}, err
		}
	}
	in.Path = place.Path()
	check := func() error {
		if place.isLink() {
			return nil
		}
		if err := place.regular(); err != nil {
			return err
		}
		return w.checkUnchanged(place)
	}
	return Action{File: in.Path, Check: check, Do: func(context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		if err := check(); err != nil {
			return "", err
		}
		if err := place.in(func(root *os.Root) error { return root.Remove(place.Inside) }); err != nil {
			return "", err
		}
		w.Remember(Seen{Path: in.Path})
		return "Deleted " + place.Inside + ".", nil
	}}, nil
}

func (p Place) isLink() bool {
	info, err := os.Lstat(p.Path())
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
