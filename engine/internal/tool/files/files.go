package files

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

type writing struct {
	Path     string `json:"file_path"`
	Contents string `json:"contents"`
}

func (w *Workspace) write(in *writing) (action, error) {
	place, err := w.Locate(in.Path)
	if err != nil {
		return action{}, err
	}
	in.Path = place.Path()
	check := func() error { return w.checkReadWhole(place) }
	return action{File: in.Path, Check: check, Do: func(context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		if err := place.Replace(in.Contents, check); err != nil {
			return "", err
		}
		w.Remember(Seen{Path: in.Path, Digest: w.digest([]byte(in.Contents))})
		return fmt.Sprintf("Wrote %d bytes to %s.", len(in.Contents), place.Inside), nil
	}}, place.RequireRegularOrAbsent()
}

type removing struct {
	Path string `json:"target_file"`
}

// remove takes a link itself, and not what it leads to.
func (w *Workspace) remove(in *removing) (action, error) {
	name := filepath.Clean(in.Path)
	place, err := w.Locate(filepath.Dir(name))
	if err != nil {
		return action{}, err
	}
	place.Inside = filepath.Join(place.Inside, filepath.Base(name))
	if !place.IsLink() {
		if place, err = w.Locate(name); err != nil {
			return action{}, err
		}
	}
	in.Path = place.Path()
	check := func() error {
		if place.IsLink() {
			return nil
		}
		if err := place.RequireRegular(); err != nil {
			return err
		}
		return w.checkUnchanged(place)
	}
	return action{File: in.Path, Check: check, Do: func(context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		if err := check(); err != nil {
			return "", err
		}
		if err := place.InRoot(func(root *os.Root) error { return root.Remove(place.Inside) }); err != nil {
			return "", err
		}
		w.Remember(Seen{Path: in.Path})
		return "Deleted " + place.Inside + ".", nil
	}}, nil
}
