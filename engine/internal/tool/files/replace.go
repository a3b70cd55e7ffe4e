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

type replaceArguments struct {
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

func (w *Workspace) replace(in *replaceArguments) (action, error) {
	location, err := w.Locate(in.Path)
	if err != nil {
		return action{}, err
	}
	in.Path = location.Path()
	check := func() error {
		if w.holdsSecrets(location) { // whether a text is in such a file is not told before the operator agrees
			return nil
		}
		_, err := w.planEdit(location, *in)
		return err
	}
	return action{File: in.Path, Check: check, Do: func(ctx context.Context) (string, error) {
		changing.Lock()
		defer changing.Unlock()
		planned, err := w.planEdit(location, *in)
		if err != nil {
			return "", err
		}
		if err := w.noteOutput(ctx, location, planned.text, false); err != nil {
			return "", err
		}
		if err := w.applyEdit(location, planned); err != nil {
			return "", err
		}
		return fmt.Sprintf("Replaced %d of %d in %s.", planned.replaced, planned.found, location.Inside), nil
	}}, nil
}

// planEdit leaves every other byte as it is, and keeps to the file's line ends.
// The file may have changed since the agent read it, as long as only one place matches.
func (w *Workspace) planEdit(location workspace.Location, in replaceArguments) (edit, error) {
	contents, err := location.Contents()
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
	seen, known := w.seen[location.Path()]
	switch {
	case len(text) > jsonval.MaxBytes:
		return edit{}, fmt.Errorf("%s is over the limit of 4 MiB", location.Inside)
	case in.Old == "":
		return edit{}, errors.New("old_string is empty; to fill a file, use write")
	case !utf8.ValidString(text):
		return edit{}, fmt.Errorf("%s is not UTF-8 text, so it cannot be edited in place", location.Inside)
	case planned.found == 0:
		return edit{}, fmt.Errorf("old_string is not in %s; read the file, and copy the text exactly, "+
			"without the line numbers", location.Inside)
	case planned.found > 1 && known && seen.Digest != planned.before:
		return edit{}, changedError(location)
	case len(text)+planned.replaced*(len(in.New)-len(in.Old)) > jsonval.MaxBytes:
		return edit{}, workspace.ErrTooLarge
	}
	planned.text = strings.Replace(text, in.Old, in.New, planned.replaced)
	return planned, nil
}

// applyEdit writes an edit. An edit shows the agent nothing of the file, so what it had not seen stays unseen.
func (w *Workspace) applyEdit(location workspace.Location, planned edit) error {
	err := location.Replace(planned.text, func() error {
		digest, err := w.digestOnDisk(location)
		if err == nil && digest != planned.before {
			return changedError(location)
		}
		return err
	})
	if err != nil {
		return err
	}
	seen, known := w.seen[location.Path()]
	if known && seen.Digest != planned.before {
		return nil
	}
	after := Seen{Path: location.Path(), Digest: w.digest([]byte(planned.text))}
	if !known || seen.UnreadFrom != 0 {
		after.UnreadFrom = 1
	}
	w.Remember(after)
	return nil
}
