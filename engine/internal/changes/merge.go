package changes

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/worktree"
	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

// This file merges the work that a step starts from, and follows the conflicts in it.

// start is what a step begins with. Its JSON is a stored format.
type start struct {
	Commit    worktree.Commit `json:"commit"`
	Conflicts []api.Conflict  `json:"conflicts,omitempty"`
}

// begin merges the work that the step starts from into its worktree, unless an earlier attempt has.
func (p *Workplace) begin(ctx context.Context, chosen choice, last worktree.Commit) error {
	if err := p.Worktree.AbandonCheck(); err != nil { // a crash may have cut one off
		return err
	}
	snapshot, err := p.Worktree.Snapshot(ctx, last, "Before "+p.step.Path())
	if err != nil {
		return err
	}
	defer snapshot.Close()

	// The merge is logged before any file changes. Done again after a crash, it would merge its own conflict markers.
	logged, err := p.step.Do(ctx, "start", func() (any, error) {
		merged, conflicts, err := mergeAll(ctx, p.repository, snapshot.Commit, chosen.sources)
		if err == nil && merged != last {
			err = p.tracker.keep(ctx, p.repository, p.step.RunID(), merged)
		}
		value, _ := jsonval.Decode(jsonval.Encode(start{Commit: merged, Conflicts: conflicts})) // it has only strings
		return value, err
	})
	var begun start
	if err == nil {
		err = json.Unmarshal(jsonval.Encode(logged), &begun)
	}
	p.Conflicts = begun.Conflicts
	p.OneSided = p.repository.Unmarked(ctx, begun.Commit, conflictingFiles(begun.Conflicts))
	if err != nil || p.files.Before != "" {
		return err
	}
	if err := p.step.Sync(ctx); err != nil {
		return err
	}
	if err := snapshot.SwitchTo(ctx, begun.Commit); err != nil {
		return err
	}
	p.files = api.StepFiles{Worktree: chosen.name, Before: begun.Commit}
	return p.step.LogFiles(ctx, p.files)
}

func conflictingFiles(conflicts []api.Conflict) (names []string) {
	for _, conflict := range conflicts {
		names = append(names, conflict.Files...)
	}
	return names
}

// mergeAll merges the work of some worktrees into a commit, one after another.
func mergeAll(
	ctx context.Context, r worktree.Repository, commit worktree.Commit, sources []*trail,
) (_ worktree.Commit, conflicts []api.Conflict, _ error) {
	for _, source := range sources {
		merged, err := r.Merge(ctx, commit, source.commit)
		if err != nil {
			return "", nil, err
		}
		commit = merged.Commit
		if len(merged.Conflicts) > 0 {
			conflicts = append(conflicts, api.Conflict{Worktree: source.Name, Files: merged.Conflicts})
		}
	}
	return commit, conflicts, nil
}

// conflictEnd matches the line with which a merge ends a conflict.
var conflictEnd = regexp.MustCompile(`(?m)^>{7,} [0-9a-f]{40}`)

// Unresolved returns the files of Conflicts that still have conflict markers.
func (p *Workplace) Unresolved() (names []string) {
	for _, conflict := range p.Conflicts {
		for _, name := range conflict.Files {
			if !slices.Contains(names, name) && worktree.ConflictStart.MatchString(contentOf(p.Worktree.Path, name)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// ConflictingLines returns the start of each file's first conflict, for a person to read.
func (p *Workplace) ConflictingLines() string {
	var excerpts []string
	for _, name := range p.Unresolved() {
		text := contentOf(p.Worktree.Path, name)
		if start := worktree.ConflictStart.FindStringIndex(text); start != nil {
			text = text[start[0]:]
		}
		if end := conflictEnd.FindStringIndex(text); end != nil {
			text = text[:end[1]]
		}
		excerpts = append(excerpts, name+"\n```\n"+textual.ShortenMiddle(text, 2000)+"\n```")
	}
	return textual.Shorten(cmp.Or(strings.Join(excerpts, "\n\n"), "No file has conflict markers."), 32<<10)
}
