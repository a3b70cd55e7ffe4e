package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
	"mimir/engine/textual"
)

type readArguments struct {
	Path   string `json:"target_file"`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line, from 1."`
	Limit  int    `json:"limit,omitempty" jsonschema:"How many lines."`
}

func (w *Workspace) read(in *readArguments) (action, error) {
	location, err := w.Locate(in.Path)
	if err != nil {
		return action{}, err
	}
	in.Path = location.Path()
	if err := location.RequireRegularOrAbsent(); err != nil {
		return action{}, err
	}
	asksFirst := w.holdsSecrets(location)
	return action{ReadsSecrets: asksFirst, File: in.Path, Do: func(context.Context) (string, error) {
		contents, err := location.Contents()
		if errors.Is(err, fs.ErrNotExist) {
			w.Remember(Seen{Path: in.Path})
		}
		if err != nil {
			return "", err
		}
		if !asksFirst && w.Secrets.Reason(in.Path, contents) != "" {
			return "", fmt.Errorf("%s now holds secrets; call again, and the operator is asked", location.Inside)
		}
		return w.show(location, contents, max(in.Offset, 1), in.Limit)
	}}, nil
}

// holdsSecrets judges a file by its name and its contents. A file that is not there holds none.
func (w *Workspace) holdsSecrets(location workspace.Location) bool {
	contents, err := location.Contents()
	return !errors.Is(err, fs.ErrNotExist) && w.Secrets.Reason(location.Path(), contents) != ""
}

// show returns some lines of a file, and notes that the agent has read them.
func (w *Workspace) show(location workspace.Location, contents []byte, first, limit int) (string, error) {
	text, notText := api.ReadText(location.Inside, bytes.NewReader(contents))
	if notText != nil {
		// The agent now knows all that it can of this file, so it may replace or delete it.
		digest, err := w.digestOnDisk(location)
		if err == nil {
			w.Remember(Seen{Path: location.Path(), Digest: digest})
		}
		return "", notText
	}
	show := numbered
	if w.IsForProgram {
		show = bare
	}
	shown, next := show(text, first, limit)
	w.rememberLines(location.Path(), w.digest(contents), first, next)
	return shown, nil
}

// numbered returns lines with their numbers, and the number of the next line unless it reached the end.
func numbered(text string, first, limit int) (_ string, next int) {
	var shown strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		if number < first {
			continue
		}
		isFull := shown.Len() > 0 && shown.Len()+len(line) > ShownBytes
		if isFull || limit > 0 && number-first >= limit {
			return fmt.Sprintf("%s[there is more; go on with offset %d]", &shown, number), number
		}
		fmt.Fprintf(&shown, "%6d|%s\n", number, textual.ShortenMiddle(strings.TrimSuffix(line, "\n"), ShownBytes))
	}
	return cmp.Or(strings.TrimSuffix(shown.String(), "\n"), fmt.Sprintf("The file has %d lines.", number)), 0
}

// bare returns lines as they are, and the number of the next line unless it reached the end.
func bare(text string, first, limit int) (_ string, next int) {
	var shown strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		if limit > 0 && number-first >= limit {
			return shown.String(), number
		}
		if number >= first {
			shown.WriteString(line)
		}
	}
	return shown.String(), 0
}
