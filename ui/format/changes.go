package format

import (
	"cmp"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/ui/safe"
)

// WorktreeName names a worktree, after the coding agent that worked there if one did.
func WorktreeName(w api.Worktree) string {
	if w.Host == "" {
		return safe.Line(w.Name)
	}
	return safe.Line(w.Host + " (" + w.Name + ")")
}

// WorktreeFacts says how a worktree's work stands: its tests, its size, and what it took.
func WorktreeFacts(w api.Worktree) string {
	return Join(WorktreeOutcome(w), ChangeSize(w.Files), WorktreeEffort(w))
}

// WorktreeOutcome gives the state of a worktree's work, unless that is just ready, and how its last shell step ended.
func WorktreeOutcome(w api.Worktree) string {
	state := If(w.State != api.WorkReady, strings.ReplaceAll(string(w.State), "_", " "))
	switch {
	case w.ExitCode == nil:
		return state
	case *w.ExitCode == 0:
		return Join(state, "✓ passed")
	}
	return Join(state, fmt.Sprint("✗ exit code ", *w.ExitCode))
}

// WorktreeEffort gives the time, the tokens and the cost of a worktree's agents.
func WorktreeEffort(w api.Worktree) string {
	if w.Tokens == 0 {
		return If(w.TimeMS > 0, Took(w.TimeMS))
	}
	return Join(Took(w.TimeMS), Amount(w.Tokens)+" tokens", cmp.Or(Cost(w.Cost), If(w.Host != "", "cost not known")))
}

// ChangeSize counts the files and the lines of a change.
func ChangeSize(files []api.FileDiff) string {
	var sum api.FileDiff
	for _, file := range files {
		sum.Added += file.Added
		sum.Removed += file.Removed
	}
	return If(len(files) > 0, Count(len(files), "file")+" "+FileSize(sum))
}

// FileSize counts the lines that a file gains and loses.
func FileSize(file api.FileDiff) string {
	if file.Binary {
		return "binary"
	}
	return fmt.Sprintf("+%d -%d", file.Added, file.Removed)
}

// FileName names a file that changed, and where it was before.
func FileName(file api.FileDiff) string {
	return safe.VisibleLine(If(file.MovedFrom != "", file.MovedFrom+" → ") + file.Path)
}

// FilePatch returns how a file changed, without the lines that only name it. The result is untrusted.
func FilePatch(file api.FileDiff) string {
	if file.Patch == "" {
		return "There was no room for this file's changes. Its worktree has the file."
	}
	header, hunks, hasHunks := strings.Cut(file.Patch, "\n@@")
	var kept []string
	for line := range strings.SplitSeq(header, "\n") {
		word, _, _ := strings.Cut(line, " ")
		if word == "new" || word == "old" || word == "deleted" || word == "Binary" || word == "rename" {
			kept = append(kept, line)
		}
	}
	if hasHunks {
		kept = append(kept, "@@"+strings.TrimSuffix(hunks, "\n"))
	}
	return strings.Join(kept, "\n")
}

// WorkWarnings says what a person must know of some work before applying it. The lines are safe to draw.
func WorkWarnings(work api.Work) (warnings []string) {
	if len(work.Conflicts) > 0 {
		warnings = append(warnings, safe.VisibleLine("Conflict: "+api.DescribeConflicts(work.Conflicts)+"."))
	}
	for _, w := range work.Worktrees {
		if w.Failure != "" {
			warnings = append(warnings, fmt.Sprintf("✗ %s: %.300s", WorktreeName(w), safe.Line(w.Failure)))
		}
		if w.HasCutOffCheck {
			warnings = append(warnings, safe.VisibleLine(fmt.Sprintf(
				"A crash cut off a check in %s. What it changed was kept, with any edits of yours, and counts as work.",
				w.Folder)))
		}
		if len(w.Ignored) > 0 {
			warnings = append(warnings, safe.VisibleLine(fmt.Sprintf(
				"Git does not record %.300s, which an agent wrote. That stays in %s until you discard it.",
				strings.Join(w.Ignored, ", "), w.Folder)))
		}
	}
	return warnings
}

// addWork adds the changes that a gate shows. Where one worktree is to be picked, each is a column.
func (p *Parts) addWork(a api.Approval) {
	if warnings := WorkWarnings(*a.Work); len(warnings) > 0 {
		p.add("", strings.Join(warnings, "\n"), Verbatim)
	}
	if a.Pick {
		p.addCandidates(a)
		return
	}
	describe := func(w api.Worktree) string { return WorktreeName(w) + ": " + WorktreeFacts(w) }
	p.add("Worktrees", Lines(a.Work.Worktrees, describe), Verbatim)
	for _, file := range a.Work.Files {
		p.add(FileName(file)+" "+FileSize(file), FilePatch(file), Diff)
	}
}

func (p *Parts) addCandidates(a api.Approval) {
	for _, w := range a.Work.Worktrees {
		if len(w.Files) == 0 && w.Failure == "" {
			p.add("", WorktreeName(w)+" changed nothing.", Verbatim)
		}
	}
	number := 0
	for _, w := range a.Work.Worktrees {
		if len(w.Files) == 0 {
			continue
		}
		number++
		lines := []string{Join(WorktreeOutcome(w), ChangeSize(w.Files)), WorktreeEffort(w)}
		for _, file := range w.Files {
			lines = append(lines, "", "* "+FileName(file), FilePatch(file))
		}
		p.add(fmt.Sprintf("%d. %s", number, WorktreeName(w)), strings.Join(lines, "\n"), DiffColumn)
	}
}
