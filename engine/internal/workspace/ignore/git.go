package ignore

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/internal/proc"
)

// gitTimeout bounds a call of git, which can hang on a network disk or a pipe.
const gitTimeout = 20 * time.Second

// repository is what git knows of a working tree, apart from its .gitignore files.
// If git is missing or fails, the fields hold git's defaults.
type repository struct {
	top        string
	ignoreCase bool
	// excludeFiles are the user's global ignore file and the repository's info/exclude.
	excludeFiles []string
	// tracked has the tracked files that match an ignore rule, sorted.
	tracked []string
	// sources are git's settings and index files. When one of them changes, the other fields may be stale.
	sources []string
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// loadRepository asks git about the working tree at top. A plain folder gets the user's global ignore file.
func loadRepository(ctx context.Context, top string) *repository {
	home, _ := os.UserHomeDir() // with no home there are no such files
	configHome := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	r := &repository{
		top:          top,
		excludeFiles: []string{filepath.Join(configHome, "ignore")},
		sources: []string{
			filepath.Join(configHome, "config"),
			cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")),
		},
	}
	// On a Mac that has never had git, calling git opens a dialog that offers to install it.
	if !isRepository(top) && !slices.ContainsFunc(r.sources, exists) {
		return r
	}
	r.readSettings(ctx)
	if isRepository(top) {
		r.readTree(ctx)
	}
	return r
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r *repository) readSettings(ctx context.Context) {
	if values := r.git(ctx, "\x00", "config", "-z", "--type=path", "--get", "core.excludesFile"); len(values) > 0 {
		r.excludeFiles[0] = r.absolute(values[0])
	}
	r.ignoreCase = slices.Contains(r.git(ctx, "\n", "config", "--type=bool", "--get", "core.ignoreCase"), "true")
}

func (r *repository) readTree(ctx context.Context) {
	paths := r.git(ctx, "\n", "rev-parse", "--git-path", "info/exclude", "--git-path", "config", "--git-path", "index")
	if len(paths) == 0 {
		paths = []string{".git/info/exclude"}
	}
	r.excludeFiles = append(r.excludeFiles, r.absolute(paths[0]))
	for _, path := range paths[1:] {
		r.sources = append(r.sources, r.absolute(path))
	}
	for _, name := range r.git(ctx, "\x00", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard") {
		r.tracked = append(r.tracked, r.absolute(name))
	}
	slices.Sort(r.tracked)
}

func (r *repository) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.top, path)
}

// git runs git and splits its output at the terminator. It returns nil if git fails.
// The repository's settings cannot make git start a program or fetch anything.
func (r *repository) git(ctx context.Context, terminator string, arguments ...string) []string {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	environment := slices.DeleteFunc(os.Environ(), redirectsGit)
	environment = append(environment,
		"GIT_CEILING_DIRECTORIES="+filepath.Dir(r.top), "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0")
	command := append([]string{"git", "-c", "core.fsmonitor="}, arguments...)
	output, err := proc.Output(ctx, proc.Spec{Command: command, Dir: r.top, Env: environment})
	if err != nil || len(output) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, terminator), terminator)
}

// redirectsGit reports whether a variable points git at another repository. Git sets such variables for its hooks.
func redirectsGit(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"}, name)
}

// tracks reports whether a path is a tracked file that matches a rule, or a folder that holds one.
func (r *repository) tracks(path string) bool {
	if _, found := slices.BinarySearch(r.tracked, path); found {
		return true
	}
	i, _ := slices.BinarySearch(r.tracked, withSlash(path))
	return i < len(r.tracked) && strings.HasPrefix(r.tracked[i], withSlash(path))
}

func (r *repository) equal(other *repository) bool {
	return r.ignoreCase == other.ignoreCase &&
		slices.Equal(r.excludeFiles, other.excludeFiles) &&
		slices.Equal(r.tracked, other.tracked)
}
