// Package repository tells which git repository a folder is in, and tells one repository or folder from another.
package repository

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
	"gopkg.in/ini.v1"

	"mimir/engine/api"
)

// Checkout is a git repository, or a plain folder that is in none.
type Checkout struct {
	// Root is the top of the work tree, and Path that of the main work tree, which every linked one shares.
	// For a plain folder, both are the folder.
	Root, Path string
	// GitDir holds the repository's own files. It is empty for a plain folder.
	GitDir string
}

// Find returns the checkout that an absolute path is in.
func Find(folder string) Checkout {
	folder = followLinks(folder)
	home := homeFolder()
	for dir := folder; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if dir == home && dir != folder {
			break // a repository of dot files in the home folder would claim every folder under it
		}
		if gitDir := gitDirOf(dir); gitDir != "" {
			main := strings.TrimSuffix(strings.TrimSuffix(gitDir, "/.git"), "/.bare")
			return Checkout{Root: dir, Path: main, GitDir: gitDir}
		}
	}
	return Checkout{Root: folder, Path: folder}
}

// IsWorkFolder reports whether a folder says anything about the work in it. Programs start in the home folder
// and in / by default.
func IsWorkFolder(folder string) bool {
	folder = followLinks(folder)
	return filepath.IsAbs(folder) && folder != "/" && folder != homeFolder()
}

func homeFolder() string {
	home, _ := os.UserHomeDir() // without a home, no folder matches
	return followLinks(home)
}

func followLinks(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// gitDirOf returns the folder of a repository's own files, if dir is the top of a work tree.
func gitDirOf(dir string) string {
	if info, err := os.Stat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
		return filepath.Join(dir, ".git")
	}
	link, linked := strings.CutPrefix(readTrimmed(dir, ".git"), "gitdir: ")
	if !linked {
		return ""
	}
	worktreeDir := absoluteFrom(dir, link)
	return absoluteFrom(worktreeDir, readTrimmed(worktreeDir, "commondir"))
}

func absoluteFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// readTrimmed returns a file's trimmed text. It reads only regular files, since opening a pipe would block.
func readTrimmed(path ...string) string {
	if info, err := os.Stat(filepath.Join(path...)); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := api.ReadFile(filepath.Join(path...)) // a file that cannot be read names nothing
	return strings.TrimSpace(text)
}

var (
	// remotePrefix matches an address up to its path, and captures the host. The scheme, the credentials and the port
	// may differ between two clones of one repository.
	remotePrefix = regexp.MustCompile(`^(?:[a-z+]+://)?(?:[^/]*@)?([^/:]*)(?::\d+/|:|/)`)
	azureSSH     = regexp.MustCompile(`^ssh\.(dev\.azure\.com)/v3/(.+)/([^/]+)$`)
)

// Remote returns the address of origin, or else of the only remote, as host/owner/name.
func (c Checkout) Remote() string {
	if c.GitDir == "" {
		return ""
	}
	address := remotePrefix.ReplaceAllString(c.remoteURL(), "$1/")
	address = strings.TrimSuffix(strings.TrimRight(address, "/"), ".git")
	if strings.HasPrefix(address, ".") { // a relative path means something else in each folder
		return filepath.Join(c.Path, address)
	}
	return azureSSH.ReplaceAllString(address, "$1/$2/_git/$3")
}

// remoteURL returns the remote's URL as git's settings have it, or "".
func (c Checkout) remoteURL() string {
	config := c.settings()
	var remotes []string
	for _, section := range config.SectionStrings() {
		if strings.HasPrefix(section, `remote "`) {
			remotes = append(remotes, section)
		}
	}
	section := `remote "origin"`
	if len(remotes) == 1 {
		section = remotes[0]
	}
	return config.Section(section).Key("url").String()
}

// settings returns the repository's own settings. There are none if they cannot be read.
func (c Checkout) settings() *ini.File {
	options := ini.LoadOptions{AllowBooleanKeys: true, IgnoreInlineComment: true}
	config, err := ini.LoadSources(options, []byte(readTrimmed(c.GitDir, "config")))
	if err != nil || c.GitDir == "" {
		return ini.Empty()
	}
	return config
}

// Stamp changes when a repository is replaced or its settings change, and costs far less than RootCommits.
// With everyCommit it changes on each commit too.
func (c Checkout) Stamp(everyCommit bool) string {
	if c.GitDir == "" {
		return "folder " + c.FileID()
	}
	stamp := changeStamp(filepath.Join(c.GitDir, "config"))
	if everyCommit {
		stamp += " " + changeStamp(c.GitDir)
	}
	return stamp
}

func changeStamp(path string) string {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // a missing file has the zero stamp
	return fmt.Sprintf("%d-%d", stat.Ino, stat.Ctim.Nano())
}
