package rules

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/repository"
	"mimir/store"
)

// maxPaths is how many files of one call the rules look at. A call with more asks.
const maxPaths = 200

// Bind adds to a request for a permission what its tool does, and what its paths stand for at this moment. A rule that
// is made from the request holds only while they stand for the same, so no other repository and no new link inherits
// it.
func Bind(ctx context.Context, request store.Request) store.Request {
	c, isAboutTool := callOf(request)
	if !isAboutTool {
		return request
	}
	if c.Home != "" {
		c.Ask = BindFolder(ctx, c.Ask)
		c.Target = followLinks(c.input.Subject(c.Folder))
	}
	if c.isOnFiles() {
		c.Paths = c.reachedPaths()
	}
	request.Ask = &c.Ask
	return request
}

// BindFolder is the part of Bind that depends only on where the agent is.
func BindFolder(ctx context.Context, ask store.Ask) store.Ask {
	checkout := repository.Find(ask.Folder)
	ask.Repository = checkout.Identity(ctx)
	ask.Root = checkout.Root
	ask.RealFolder = followLinks(ask.Folder)
	ask.Target = ask.RealFolder
	return ask
}

// reachedPaths returns the files that a call reaches, or nothing if any of them cannot be told.
func (c call) reachedPaths() (paths []string) {
	files := c.input.Files()
	if len(files) > maxPaths {
		return nil
	}
	for _, file := range files {
		path := absolute(c.Folder, file)
		if !isPlainPath(file) || c.Folder == "" && !filepath.IsAbs(file) {
			return nil
		}
		paths = appendNew(paths, resolutionsOf(path)...)
	}
	return paths
}

// isPlainPath is false for a path that some agents rewrite: they expand ~, drop a leading @ or a space, or read a URL.
func isPlainPath(path string) bool {
	isRewritten := strings.IndexAny(path, "~@") == 0 || strings.HasPrefix(path, "file:")
	return path != "" && !isRewritten && path == strings.TrimSpace(path)
}

// absolute does not clean the path, since .. after a link leads elsewhere.
func absolute(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return folder + "/" + path
}

// resolutionsOf returns where a path leads for the kernel, and where it leads for a program that cleans it first.
func resolutionsOf(path string) []string {
	return slices.Compact([]string{followLinks(path), followLinks(filepath.Clean(path))})
}

// followLinks returns the file that a write to an absolute path would reach, whether or not that exists.
func followLinks(path string) string {
	const maxLinks = 255 // more than a kernel follows
	missing := ""
	for links := 0; links < maxLinks && filepath.IsAbs(path); {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, missing)
		}
		// No path is cleaned, since .. after a link leads elsewhere.
		dir, name := filepath.Split(strings.TrimRight(path, "/"))
		target, err := os.Readlink(dir + name)
		switch {
		case err != nil:
			missing = filepath.Join(name, missing)
			path = dir
			continue
		case filepath.IsAbs(target):
			path = target
		default:
			path = dir + target
		}
		links++
	}
	return filepath.Join(path, missing)
}

// BindEarlier binds a rule that an earlier version stored to what its paths stand for now. A rule whose folder is
// missing, or is not a work tree, is bound by its first use.
func BindEarlier(ctx context.Context, rule store.Rule) (_ store.Rule, isChanged bool) {
	if rule.Repository != "" || rule.Home == "" {
		return rule, false
	}
	isGitDir := exists(rule.Home+"/HEAD") && exists(rule.Home+"/objects") // of a submodule or a bare repository
	if !exists(rule.Home) || isGitDir {
		return rule, false
	}
	rule.Repository = repository.Find(rule.Home).Identity(ctx)
	rule.Target = earlierTarget(rule)
	return rule, true
}

// earlierTarget returns the target that an offer would give the rule. It does not follow a link that leads
// out of the rule's home, which the operator may never have seen.
func earlierTarget(rule store.Rule) string {
	path := api.InputOf([]byte(rule.Subject)).Subject(rule.Home)
	if path == repository.Find(rule.Home).Path {
		return ""
	}
	target := followLinks(path)
	namedInside := strings.HasPrefix(filepath.Clean(path), rule.Home+"/")
	if namedInside && !strings.HasPrefix(target, followLinks(rule.Home)+"/") {
		return filepath.Clean(path)
	}
	return target
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
