package markdown

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mimir/engine/api"
	"mimir/store"
)

const maxSlugBytes = 80

var (
	notInSlug = regexp.MustCompile(`[^\p{L}\p{M}\p{N}]+`)
	// deviceName is a name that no file or folder can have on Windows, where a repository may be cloned.
	deviceName = regexp.MustCompile(`^(?:con|prn|aux|nul|com\d|lpt\d)$`)
	// instructionsName is a name under which coding agents read a file as their instructions, if case is ignored.
	instructionsName = regexp.MustCompile(`^(?:agents|claude|gemini|memory|skill)$`)
)

// slug returns a text as a name that is safe on any file system: lower-case letters and digits, with dashes between.
func slug(text, fallback string) string {
	name := notInSlug.ReplaceAllString(norm.NFC.String(strings.ToLower(text)), "-")
	name = strings.TrimLeft(name, "-")
	name = strings.ToValidUTF8(name[:min(len(name), maxSlugBytes)], "")
	name = cmp.Or(strings.TrimRight(name, "-"), fallback)
	if deviceName.MatchString(name) {
		return name + "-" + fallback
	}
	return name
}

func projectFolder(r store.Record) string { return slug(cmp.Or(r.Project, store.NoProject), "project") }

// pathsFor returns the paths that a note's file may have, the best first.
func pathsFor(r store.Record) []string {
	const shortIDLength = 8
	name := slug(api.Label(r), "note")
	if instructionsName.MatchString(name) {
		name += "-note"
	}
	stem := projectFolder(r) + "/" + name
	_, id, _ := strings.Cut(r.UID, "-")
	return []string{stem + ".md", stem + "-" + id[:min(len(id), shortIDLength)] + ".md", stem + "-" + r.UID + ".md"}
}

// foldPath is the same for two paths that some file system takes for one.
func foldPath(path string) string { return norm.NFC.String(strings.ToLower(path)) }

// namer gives each note a path that no other file has.
type namer struct {
	root  *os.Root
	taken map[string]bool // by foldPath
}

// pathOf returns the path for a note, given the path that its file has now, if any. A file whose name still fits
// keeps that name, whatever happens to other notes with its title.
func (n namer) pathOf(r store.Record, current string) (string, error) {
	if info, err := n.root.Lstat(projectFolder(r)); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is a file or a symbolic link, and must be a folder; move it away", projectFolder(r))
	}
	candidates := pathsFor(r)
	for _, candidate := range candidates {
		if foldPath(candidate) == foldPath(current) {
			return current, nil
		}
	}
	for _, candidate := range candidates {
		_, err := n.root.Lstat(candidate)
		if errors.Is(err, fs.ErrNotExist) && !n.taken[foldPath(candidate)] {
			n.taken[foldPath(candidate)] = true
			return candidate, nil
		}
	}
	return "", fmt.Errorf("other files have every name for note #%d; move %s away", r.ID, candidates[0])
}
