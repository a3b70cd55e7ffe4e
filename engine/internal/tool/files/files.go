package files

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
)

type writeArguments struct {
	Path     string `json:"file_path"`
	Contents string `json:"contents"`
}

func (w *Workspace) write(in *writeArguments) (action, error) {
	location, err := w.Locate(in.Path)
	if err != nil {
		return action{}, err
	}
	in.Path = location.Path()
	unread := w.unreadContents(location)
	check := func() error { return cmp.Or(w.checkReadWhole(location), w.checkLoss(location, unread)) }
	lost := unread
	written := Seen{Path: in.Path, Digest: w.digest([]byte(in.Contents))}
	if unread == written.Digest { // nothing is lost, and the file is still the user's and unread
		lost = ""
		written.UnreadFrom = 1
	}
	return action{File: in.Path, Unread: lost, Check: check, Do: func(ctx context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		if err := w.noteOutput(ctx, location, in.Contents, true); err != nil {
			return "", err
		}
		if err := location.Replace(in.Contents, check); err != nil {
			return "", err
		}
		w.Remember(written)
		return fmt.Sprintf("Wrote %d bytes to %s.", len(in.Contents), location.Inside), nil
	}}, location.RequireRegularOrAbsent()
}

type deleteArguments struct {
	Path string `json:"target_file"`
}

// remove takes a link itself, and not what it leads to.
func (w *Workspace) remove(in *deleteArguments) (action, error) {
	name := filepath.Clean(in.Path)
	location, err := w.Locate(filepath.Dir(name))
	if err != nil {
		return action{}, err
	}
	location.Inside = filepath.Join(location.Inside, filepath.Base(name))
	if !location.IsLink() {
		if location, err = w.Locate(name); err != nil {
			return action{}, err
		}
	}
	in.Path = location.Path()
	unread := ""
	if !location.IsLink() {
		unread = w.unreadContents(location)
	}
	check := func() error {
		if location.IsLink() {
			return nil
		}
		if err := location.RequireRegular(); err != nil {
			return err
		}
		return cmp.Or(w.checkUnchanged(location), w.checkLoss(location, unread))
	}
	return action{File: in.Path, Unread: unread, Check: check, Do: func(context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		if err := check(); err != nil {
			return "", err
		}
		if err := location.InRoot(func(root *os.Root) error { return root.Remove(location.Inside) }); err != nil {
			return "", err
		}
		w.Remember(Seen{Path: in.Path})
		return "Deleted " + location.Inside + ".", nil
	}}, nil
}
