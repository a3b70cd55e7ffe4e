package files

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"mimir/engine/internal/workspace"
	"mimir/engine/jsonval"
)

type replacing struct {
	Path string `json:"file_path"`
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all,omitempty"`
}

// edit is a replacement that has been worked out, and not yet written.
type edit struct {
	// before is the digest of the file that it was worked out from.
	before          string
	text            string
	found, replaced int
}

func (w *Workspace) replace(in *replacing) (action, error) {
	place, err := w.Locate(in.Path)
	if err != nil {
		return action{}, err
	}
	in.Path = place.Path()
	check := func() error {
		if w.holdsSecrets(place) { // whether a text is in such a file is not told before the operator agrees
			return nil
		}
		_, err := w.planEdit(place, *in)
		return err
	}
	return action{File: in.Path, Check: check, Do: func(context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		planned, err := w.planEdit(place, *in)
		if err != nil {
			return "", err
		}
		if err := w.applyEdit(place, planned); err != nil {
			return "", err
		}
		return fmt.Sprintf("Replaced %d of %d in %s.", planned.replaced, planned.found, place.Inside), nil
	}}, nil
}

// planEdit leaves every other byte as it is, and keeps to the file's line ends.
// The file may have changed since the agent read it, as long as only one place matches.
func (w *Workspace) planEdit(place workspace.Location, in replacing) (edit, error) {
	contents, err := place.Contents()
	if err != nil {
		return edit{}, err
	}
	text := string(contents)
	windows := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
	if strings.Contains(text, "\r\n") && strings.Contains(text, windows.Replace(in.Old)) {
		in.Old = windows.Replace(in.Old)
		in.New = windows.Replace(in.New)
	}
	planned := edit{before: w.digest(contents), found: strings.Count(text, in.Old), replaced: 1}
	if in.All {
		planned.replaced = planned.found
	}
	seen, known := w.seen[place.Path()]
	switch {
	case len(text) > jsonval.MaxBytes:
		return edit{}, fmt.Errorf("%s is over the limit of 4 MiB", place.Inside)
	case in.Old == "":
		return edit{}, errors.New("old_string is empty; to fill a file, use write")
	case !utf8.ValidString(text):
		return edit{}, fmt.Errorf("%s is not UTF-8 text, so it cannot be edited in place", place.Inside)
	case planned.found == 0:
		return edit{}, fmt.Errorf("old_string is not in %s; read the file, and copy the text exactly, "+
			"without the line numbers", place.Inside)
	case planned.found > 1 && known && seen.Digest != planned.before:
		return edit{}, changedError(place)
	case len(text)+planned.replaced*(len(in.New)-len(in.Old)) > jsonval.MaxBytes:
		return edit{}, workspace.ErrTooLarge
	}
	planned.text = strings.Replace(text, in.Old, in.New, planned.replaced)
	return planned, nil
}

// applyEdit writes an edit. An edit shows the agent nothing of the file, so what it had not seen stays unseen.
func (w *Workspace) applyEdit(place workspace.Location, planned edit) error {
	err := place.Replace(planned.text, func() error {
		digest, err := w.digestOnDisk(place)
		if err == nil && digest != planned.before {
			return changedError(place)
		}
		return err
	})
	if err != nil {
		return err
	}
	seen, known := w.seen[place.Path()]
	if known && seen.Digest != planned.before {
		return nil
	}
	after := Seen{Path: place.Path(), Digest: w.digest([]byte(planned.text))}
	if !known || seen.UnreadFrom != 0 {
		after.UnreadFrom = 1
	}
	w.Remember(after)
	return nil
}
