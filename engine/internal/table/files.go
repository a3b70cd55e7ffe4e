package table

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// The members of a row that is a file.
const (
	pathKey    = "path"
	contentKey = "content"
)

// readFiles returns a row for each file that a glob matches. As in a shell, a wildcard does not match a hidden name.
func readFiles(folder, glob string, isSecret func(path string) bool) (Table, error) {
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(glob))
	top := base
	if !filepath.IsAbs(base) {
		top = filepath.Join(folder, base)
	}
	names, err := doublestar.Glob(os.DirFS(top), pattern, doublestar.WithFilesOnly(), doublestar.WithNoHidden())
	switch {
	case err != nil:
		return Table{}, invalid("the glob %s: %v", glob, err)
	case len(names) == 0:
		return Table{}, invalid("no file matches %s", glob)
	case len(names) > MaxRows:
		return Table{}, errTooManyRows(glob)
	}

	t := Table{Form: Form{Columns: []string{pathKey}, AreFiles: true}}
	var secrets, notText []string
	bytes := 0
	for _, name := range slices.Sorted(slices.Values(names)) {
		if isSecret(filepath.Join(top, name)) {
			secrets = append(secrets, name)
			continue
		}
		content, err := api.ReadFile(filepath.Join(top, name))
		if op.HasCode(err, op.CodeInvalidParams) {
			notText = append(notText, name)
			continue
		}
		if err != nil {
			return t, invalid("%v; narrow the glob to leave that file out", err)
		}
		bytes += len(content)
		if bytes > MaxBytes {
			return t, errTooLarge(glob)
		}
		t.Rows = append(t.Rows, map[string]any{pathKey: filepath.Join(base, name), contentKey: content})
	}
	if len(secrets) > 0 {
		names := textual.Shorten(strings.Join(secrets, ", "), 300)
		t.Notices = []string{fmt.Sprintf("left out %s, which may hold secrets", names)}
	}
	if len(notText) > 0 {
		names := textual.Shorten(strings.Join(notText, ", "), 300)
		t.Notices = append(t.Notices, fmt.Sprintf("left out %s, which cannot be read as UTF-8 text", names))
	}
	return t, nil
}

// FileOf returns the path and the text of a row that is a file.
func FileOf(row any) (path, content string) {
	members, _ := row.(map[string]any)
	path, _ = members[pathKey].(string)
	content, _ = members[contentKey].(string)
	return path, content
}
