// Package worktree records the files of a git repository as commits, merges and compares those, and makes worktrees of
// them. It never changes a branch, the stash or the index of the user's checkout.
package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"mimir/engine/internal/proc"
	"mimir/engine/internal/proc/confine"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/repository"
)

// Commit is the id of a commit.
type Commit = string

// maxOutput bounds what is kept of one git command's output.
const maxOutput = 32 << 20

// Repository is the git repository of a checkout.
type Repository struct {
	repository.Checkout
	// Access says which files may hold secrets, and which folders are Mimir's own.
	Access workspace.Access
}

// locatingVariables would point git at another repository than the one that is meant.
var locatingVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_PREFIX",
}

const ownAddress = "mimir@localhost"

// fixedIdentity makes the id of a commit depend only on its files and its parents.
var fixedIdentity = []string{
	"GIT_AUTHOR_NAME=Mimir", "GIT_AUTHOR_EMAIL=" + ownAddress, "GIT_AUTHOR_DATE=2000-01-01T00:00:00Z",
	"GIT_COMMITTER_NAME=Mimir", "GIT_COMMITTER_EMAIL=" + ownAddress, "GIT_COMMITTER_DATE=2000-01-01T00:00:00Z",
}

// git is a way to run git on one folder. The folder's own .git is never read, since an agent may have rewritten it.
type git struct {
	folder, gitDir string
	environment    []string
	settings       []string // further options, before the command
	input          string
	confinement    *proc.Confinement
}

// git returns the way to run git on the user's checkout.
func (r Repository) git() git { return git{folder: r.Root, gitDir: r.OwnGitDir()} }

func (g git) with(variables ...string) git {
	g.environment = append(variables, g.environment...)
	return g
}

// evenOutsideSparse returns a git that also writes the files that a sparse checkout leaves out.
func (g git) evenOutsideSparse() git {
	g.settings = []string{"-c", "core.sparseCheckout=false"}
	return g
}

// fedPaths returns git with a list of paths on its input.
func (g git) fedPaths(paths []string) git {
	g.input = strings.Join(paths, "\x00") + "\x00"
	return g
}

// run returns what a command printed, also if it failed. Its error has git's own words.
func (g git) run(ctx context.Context, arguments ...string) (string, error) {
	command := []string{
		"git", "--git-dir", g.gitDir, "--work-tree", g.folder,
		"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=", "-c", "core.quotePath=false",
		"-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "-c", "submodule.recurse=false",
	}
	command = append(command, g.settings...)
	environment := append(proc.Without(os.Environ(), locatingVariables...), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0")
	output := proc.CappedBuffer{Limit: maxOutput}
	var complaint bytes.Buffer
	err := proc.Run(ctx, proc.Spec{
		Command: append(command, arguments...), Dir: g.folder, Env: append(environment, g.environment...),
		Stdin: strings.NewReader(g.input), Stdout: &output, Stderr: &complaint, Detached: true, Confinement: g.confinement,
	})
	if err != nil {
		err = fmt.Errorf("git %s: %.500s (%w)", arguments[0], strings.TrimSpace(complaint.String()), err)
	} else if output.IsCut {
		err = errTooLong
	}
	return output.String(), err
}

var errTooLong = errors.New("git printed over 32 MiB")

// line is run for a command that prints one line.
func (g git) line(ctx context.Context, arguments ...string) (string, error) {
	output, err := g.run(ctx, arguments...)
	return strings.TrimSpace(output), err
}

// list is run for a command that ends each item with a zero byte.
func (g git) list(ctx context.Context, arguments ...string) ([]string, error) {
	output, err := g.run(ctx, arguments...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// exitedWith reports whether git ran, and ended with that code.
func exitedWith(err error, code int) bool {
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	return hasExited && exit.ExitCode() == code
}

// confined returns git as it must be run on files that an agent wrote. The user's settings may name filters and merge
// drivers, and such a command may be a script among those files. It can then write only objects and the folders given.
func (r Repository) confined(ctx context.Context, g git, writable ...string) git {
	_, err := g.run(ctx, "config", "--name-only", "--get-regexp", `^(filter\.|merge\..*\.driver$)`)
	if exitedWith(err, 1) || !proc.MeansOfConfinement().AreEnough() {
		return g
	}
	policy := confine.Policy{
		Writable:     append(writable, filepath.Join(r.GitDir, "objects"), filepath.Join(r.GitDir, "lfs")),
		Hidden:       r.Access.Private,
		Repositories: []string{filepath.Join(r.GitDir, "hooks"), filepath.Join(r.GitDir, "config")},
	}
	g.confinement = &proc.Confinement{Policy: policy, Means: proc.MeansOfConfinement()}
	return g
}
