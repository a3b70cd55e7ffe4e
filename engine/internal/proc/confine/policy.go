package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// credentials are the usual places of a user's keys and logins, from the home folder.
var credentials = strings.Fields(`
	.ssh .gnupg .aws .azure .kube .docker .oci .terraform.d .password-store .vault-token
	.netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf .gem/credentials .cargo/credentials .cargo/credentials.toml
	.config/gcloud .config/gh .config/glab-cli .config/git/credentials .config/op .config/sops .config/rclone
	.cache/huggingface/token .local/share/keyrings .mozilla .config/google-chrome .config/chromium
	.bash_history .zsh_history .claude.json .claude/.credentials.json .claude/projects .claude/history.jsonl
	.codex .gemini .pi .local/share/opencode`)

// Credentials returns those places in a home folder.
func Credentials(home string) (paths []string) {
	for _, name := range credentials {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}

// cache is a folder in which a toolchain keeps what it has built or fetched.
type cache struct {
	// program is on the PATH of those who have the toolchain. The variable, if there is one, can move the folder.
	program, variable string
	// path starts at the home folder after a ~, and otherwise at the user's folder of caches.
	path string
}

var caches = []cache{
	{"go", "GOCACHE", "go-build"},
	{"go", "GOMODCACHE", "~/go/pkg/mod"},
	{"go", "", "~/go/pkg/sumdb"},
	{"golangci-lint", "GOLANGCI_LINT_CACHE", "golangci-lint"},
	{"npm", "npm_config_cache", "~/.npm"},
	{"yarn", "YARN_CACHE_FOLDER", "yarn"},
	{"pnpm", "", "pnpm"},
	{"pnpm", "", "~/.local/share/pnpm/store"},
	{"bun", "", "~/.bun/install/cache"},
	{"deno", "DENO_DIR", "deno"},
	{"pip", "PIP_CACHE_DIR", "pip"},
	{"uv", "UV_CACHE_DIR", "uv"},
	{"cargo", "", "~/.cargo/registry"},
	{"cargo", "", "~/.cargo/git"},
	{"mvn", "", "~/.m2/repository"},
	{"gradle", "", "~/.gradle/caches"},
	{"dotnet", "NUGET_PACKAGES", "~/.nuget/packages"},
	{"ccache", "CCACHE_DIR", "ccache"},
}

// Caches returns the caches of the toolchains that a command has. It makes those that are missing, since the command
// could not.
func Caches(getenv func(name string) string, isInstalled func(program string) bool) (folders []string) {
	home := getenv("HOME")
	for _, c := range caches {
		usual := filepath.Join(cmp.Or(getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), c.path)
		if inHome, isInHome := strings.CutPrefix(c.path, "~"); isInHome {
			usual = home + inHome
		}
		folder := cmp.Or(getenv(c.variable), usual)
		isNarrow := filepath.IsAbs(folder) && !isUnder(folder, home)
		if filepath.IsAbs(home) && isNarrow && isInstalled(c.program) && os.MkdirAll(folder, 0o750) == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

// isUnder reports whether a path is a folder or lies in it.
func isUnder(folder, path string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}
