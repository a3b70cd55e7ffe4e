package worktree

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"mimir/engine/api"
)

// Paths returns every file that a change touches. A file that was moved has both its names there.
func (r Repository) Paths(ctx context.Context, change Change) ([]string, error) {
	return r.paths(ctx, change)
}

func (r Repository) paths(ctx context.Context, change Change, options ...string) ([]string, error) {
	arguments := append([]string{"diff-tree", "-r", "-z", "--name-only", "--no-renames"}, options...)
	return r.git().list(ctx, append(arguments, change.Before, change.After)...)
}

// Count returns the files of a change, with how many lines each gains and loses.
func (r Repository) Count(ctx context.Context, change Change) ([]api.FileDiff, error) {
	items, err := r.git().list(ctx, "diff-tree", "-r", "-z", "--numstat", "--find-renames", change.Before, change.After)
	files := []api.FileDiff{}
	for len(items) > 0 && err == nil {
		added, rest, _ := strings.Cut(items[0], "\t")
		removed, path, _ := strings.Cut(rest, "\t")
		file := api.FileDiff{Path: path, Binary: added == "-"}
		file.Added, _ = strconv.Atoi(added) // a binary file has a dash
		file.Removed, _ = strconv.Atoi(removed)
		items = items[1:]
		if path == "" && len(items) >= 2 {
			file.MovedFrom = items[0]
			file.Path = items[1]
			items = items[2:]
		}
		files = append(files, file)
	}
	return files, err
}

// Diff is Count with each file's patch. A patch that does not fit in what is left of maxBytes is left out.
func (r Repository) Diff(ctx context.Context, change Change, maxBytes int) ([]api.FileDiff, error) {
	files, err := r.Count(ctx, change)
	if err != nil {
		return nil, err
	}
	whole, err := r.git().run(ctx, "diff-tree", "-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv",
		change.Before, change.After)
	patches := patchesIn(whole)
	if errors.Is(err, errTooLong) {
		patches = patches[:len(patches)-1]
	} else if err != nil {
		return nil, err
	}
	for i := range files {
		if i < len(patches) && len(patches[i]) <= maxBytes {
			files[i].Patch = patches[i]
			maxBytes -= len(patches[i])
		}
	}
	return files, nil
}

// patchesIn splits git's output by file. A file that became a link has two parts there, under the same heading.
func patchesIn(whole string) (patches []string) {
	heading := ""
	start := 0
	end := 0
	for line := range strings.Lines(whole) {
		if strings.HasPrefix(line, "diff --git ") && line != heading {
			heading = line
			start = end
			patches = append(patches, "")
		}
		end += len(line)
		if len(patches) > 0 {
			patches[len(patches)-1] = whole[start:end]
		}
	}
	return patches
}
