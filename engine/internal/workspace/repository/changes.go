package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mimir/engine/internal/proc"
)

const (
	// maxNewFiles and maxNewFileBytes bound the untracked files that are read.
	maxNewFiles     = 500
	maxNewFileBytes = 1 << 20
	// maxGitOutput is how much of one git command's output is kept.
	maxGitOutput = 1 << 20
)

// Branch returns the name of the branch that is checked out, or the start of the commit if none is.
func (c Checkout) Branch() string {
	if c.GitDir == "" {
		return ""
	}
	head := readTrimmed(c.OwnGitDir(), "HEAD")
	if branch, isBranch := strings.CutPrefix(head, "ref: refs/heads/"); isBranch {
		return branch
	}
	return fmt.Sprintf("%.7s", head)
}

// OwnGitDir holds the HEAD and the index, of which each work tree has its own.
func (c Checkout) OwnGitDir() string {
	if link, isLinked := strings.CutPrefix(readTrimmed(c.Root, ".git"), "gitdir: "); isLinked {
		return absoluteFrom(c.Root, link)
	}
	return c.GitDir
}

// IndexStamp changes with each commit, checkout and staging in the work tree.
func (c Checkout) IndexStamp() string {
	if c.GitDir == "" {
		return ""
	}
	return changeStamp(c.OwnGitDir())
}

// CountChanges counts the lines by which the work tree differs from its last commit, new files included.
func (c Checkout) CountChanges(ctx context.Context) (added, removed int, _ error) {
	counts, newFiles, err := c.compare(ctx, "--numstat")
	for line := range strings.Lines(counts.String()) {
		fields := strings.SplitN(line, "\t", 3)
		if len(fields) == 3 {
			plus, _ := strconv.Atoi(fields[0]) // a binary file has a dash
			minus, _ := strconv.Atoi(fields[1])
			added += plus
			removed += minus
		}
	}
	for _, name := range newFiles[:min(len(newFiles), maxNewFiles)] {
		added += len(c.linesOfNewFile(name))
	}
	return added, removed, err
}

// ChangedFiles has a line for each file of that difference, such as "cart.go (+3 -1)" or "cart_test.go (new)".
func (c Checkout) ChangedFiles(ctx context.Context) (lines []string, _ error) {
	counts, newFiles, err := c.compare(ctx, "--numstat")
	for line := range strings.Lines(counts.String()) {
		// A file that was only touched is listed with no changes.
		if fields := strings.SplitN(strings.TrimSpace(line), "\t", 3); len(fields) == 3 && fields[0]+fields[1] != "00" {
			lines = append(lines, fmt.Sprintf("%s (+%s -%s)", fields[2], fields[0], fields[1]))
		}
	}
	for _, name := range newFiles[:min(len(newFiles), maxNewFiles)] {
		lines = append(lines, name+" (new)")
	}
	return lines, err
}

// Patch returns the same difference as a patch, which is cut if it is over 1 MiB.
func (c Checkout) Patch(ctx context.Context) (patch string, isCut bool, _ error) {
	output, newFiles, err := c.compare(ctx, "--patch")
	for i, name := range newFiles {
		if output.IsCut || i == maxNewFiles {
			return output.String(), true, err
		}
		lines := c.linesOfNewFile(name)
		_, _ = fmt.Fprintf(output, "diff --git a/%s b/%[1]s\nnew file\n--- /dev/null\n+++ b/%[1]s\n", name)
		for _, line := range lines {
			_, _ = fmt.Fprintf(output, "+%s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	return output.String(), output.IsCut, err
}

// linesOfNewFile returns nothing for a link, a large file or one that is not text.
func (c Checkout) linesOfNewFile(name string) []string {
	path := filepath.Join(c.Root, name)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxNewFileBytes {
		return nil
	}
	contents, err := os.ReadFile(path)
	if err != nil || bytes.IndexByte(contents, 0) >= 0 {
		return nil
	}
	return slices.Collect(strings.Lines(string(contents)))
}

// compare returns git's comparison of the work tree with the last commit, and the untracked files. It writes nothing,
// so it never takes the lock that an agent's own git command needs.
func (c Checkout) compare(ctx context.Context, format string) (_ *proc.CappedBuffer, newFiles []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	environment := c.inertEnvironment(ctx)

	base, err := c.git(ctx, environment, "rev-parse", "--quiet", "--verify", "HEAD")
	if err != nil { // before the first commit
		base, err = c.git(ctx, environment, "hash-object", "-t", "tree", os.DevNull)
	}
	if err != nil {
		return &proc.CappedBuffer{}, nil, err
	}
	compared, err := c.git(ctx, environment, "diff-index", format, "--find-renames", "--no-ext-diff", "--no-textconv",
		"--ignore-submodules=dirty", strings.TrimSpace(base.String()), "--")
	if err != nil {
		return compared, nil, err
	}
	untracked, err := c.git(ctx, environment, "ls-files", "--others", "--exclude-standard", "-z")
	return compared, strings.FieldsFunc(untracked.String(), func(r rune) bool { return r == 0 }), err
}

// inertEnvironment keeps git from running any command that the repository's settings name. An agent may have written
// those settings, and Mimir looks at the work tree without being asked.
func (c Checkout) inertEnvironment(ctx context.Context) []string {
	environment := []string{"GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C"}
	for _, name := range []string{"PATH", "HOME", "XDG_CONFIG_HOME"} {
		environment = append(environment, name+"="+os.Getenv(name))
	}

	// git fails if no setting matches.
	filters, _ := c.git(ctx, environment, "config", "-z", "--name-only", "--get-regexp", `^filter\.`)
	emptied := strings.FieldsFunc(filters.String(), func(r rune) bool { return r == 0 })
	emptied = append(emptied, "core.fsmonitor", "core.quotePath")
	for i, name := range emptied {
		environment = append(environment, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, name))
		environment = append(environment, fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	return append(environment, fmt.Sprint("GIT_CONFIG_COUNT=", len(emptied)))
}

// git runs a command at the top of the work tree. Its error has git's own words.
func (c Checkout) git(ctx context.Context, environment []string, arguments ...string) (*proc.CappedBuffer, error) {
	output := proc.CappedBuffer{Limit: maxGitOutput}
	complaint := proc.CappedBuffer{Limit: maxGitOutput}
	err := proc.Run(ctx, proc.Spec{
		Command: append([]string{"git"}, arguments...),
		Dir:     c.Root, Env: environment, Stdout: &output, Stderr: &complaint, Detached: true,
	})
	if err != nil && complaint.String() != "" {
		err = errors.New(strings.TrimSpace(complaint.String()))
	}
	return &output, err
}
