package review

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/store"
)

const (
	// maxPathsOfNote is how many of the files that one note names are looked for.
	maxPathsOfNote = 20
	// maxWalkedFiles is the size of the largest tree that is looked through. In a larger one, no file counts as gone.
	maxWalkedFiles = 500_000
)

// mention is the files that one revision of a note names.
type mention struct {
	note     int64
	revision int
	paths    []string
}

// goneFiles is the part of a mention that was not found.
type goneFiles = mention

var (
	// filePath needs an extension, which "and/or", "text/html" and a route lack. It may end with a line number.
	filePath = regexp.MustCompile(
		`^((?:/|\./)?(?:[\pL\d_.@+-]+/)*[\pL\d_.@+-]*[\pL\d_]\.([a-z][a-z\d]{0,5}))(?::\d[\d:-]*)?$`)
	// hostName is how the first part of an address or an import path looks.
	hostName = regexp.MustCompile(`^[^./]+\.[^/]+/`)
	// A name with no folder is taken for a file only with one of sourceExtensions. Most libraries that end in .js are
	// no files of the project.
	sourceExtensions = strings.Fields("go py rb rs ts tsx jsx java kt swift c cc cpp h hpp cs php sql sh vue tf proto")
)

// pathsIn returns the paths of the files that a text names.
func pathsIn(text string) (paths []string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n`'\"()[],;“”‘’|=", r) }
	for field := range strings.FieldsFuncSeq(text, isSeparator) {
		field = strings.TrimRight(field, ".:!?")
		if !strings.Contains(field, ".") {
			continue
		}
		match := filePath.FindStringSubmatch(field)
		if match == nil || hostName.MatchString(field) || strings.Contains(field, "../") {
			continue
		}
		name := path.Clean(match[1])
		isFile := strings.Contains(match[1], "/") || slices.Contains(sourceExtensions, match[2])
		if isFile && !slices.Contains(paths, name) && len(paths) < maxPathsOfNote {
			paths = append(paths, strings.Clone(name))
		}
	}
	return paths
}

// foldersByProject returns the checkouts and the plain folders of each project.
func foldersByProject(ctx context.Context, view store.View) (map[string][]string, error) {
	repositories, err := view.Repositories(ctx)
	folders := map[string][]string{}
	for _, r := range repositories {
		folders[r.Project] = append(folders[r.Project], r.Path)
	}
	return folders, err
}

// findGoneFiles returns the mentioned files that none of a project's folders has. If none of the folders is there, as
// when a disk is away, nothing can be told.
func findGoneFiles(ctx context.Context, mentions []mention, folders []string) (gone []goneFiles) {
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return !exists(folder) })
	if len(folders) == 0 {
		return nil
	}
	finder := fileFinder{folders: folders, isFound: map[string]bool{}}
	for _, m := range mentions {
		m.paths = slices.DeleteFunc(slices.Clone(m.paths), func(name string) bool { return finder.mayExist(ctx, name) })
		if len(m.paths) > 0 {
			gone = append(gone, m)
		}
	}
	return gone
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return !os.IsNotExist(err)
}

// fileFinder looks for files in a project's folders.
type fileFinder struct {
	folders []string
	isFound map[string]bool
	// byName has the paths of the folders' files by their last part. It is nil until the folders have been walked.
	byName map[string][]string
	// isPartial says that the walk did not see every file.
	isPartial bool
}

func (f *fileFinder) mayExist(ctx context.Context, name string) bool {
	isFound, isKnown := f.isFound[name]
	if !isKnown {
		isFound = f.find(ctx, name)
		f.isFound[name] = isFound
	}
	return isFound
}

// find also accepts a path that is only the end of a file's, since notes often leave the start out.
func (f *fileFinder) find(ctx context.Context, name string) bool {
	if path.IsAbs(name) { // outside the project, it may be a route or a file of another machine
		isInside := slices.ContainsFunc(f.folders, func(folder string) bool { return strings.HasPrefix(name, folder+"/") })
		return !isInside || exists(name)
	}
	if slices.ContainsFunc(f.folders, func(folder string) bool { return exists(filepath.Join(folder, name)) }) {
		return true
	}
	if f.byName == nil {
		f.walk(ctx)
	}
	endsSo := func(file string) bool { return strings.HasSuffix(file, "/"+name) }
	return f.isPartial || slices.ContainsFunc(f.byName[path.Base(name)], endsSo)
}

func (f *fileFinder) walk(ctx context.Context) {
	f.byName = map[string][]string{}
	walked := 0
	visit := func(file string, entry fs.DirEntry, _ error) error {
		walked++
		switch {
		case walked > maxWalkedFiles || ctx.Err() != nil:
			f.isPartial = true
			return fs.SkipAll
		case entry == nil: // the folder itself has gone
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", ".venv", "target"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir():
			f.byName[entry.Name()] = append(f.byName[entry.Name()], file)
		}
		return nil
	}
	for _, folder := range f.folders {
		_ = filepath.WalkDir(folder+"/", visit) // visit returns no error; the slash follows a folder that is a link
	}
}
