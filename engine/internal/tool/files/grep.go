package files

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/ignore"
)

const (
	// longestMatch is how much of a matching line is shown.
	longestMatch = 500
	// namedUnsearched is how many of the files that could not be searched are named.
	namedUnsearched = 10
)

type search struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	Type    string `json:"type,omitempty" jsonschema:"An ending, such as go or ts."`
	Mode    string `json:"output_mode,omitempty" jsonschema:"content, files_with_matches or count."`
	AnyCase bool   `json:"case_insensitive,omitempty"`
}

// endings has ripgrep's types that are not just one ending.
var endings = map[string]string{
	"js": "js jsx mjs cjs", "javascript": "js jsx mjs cjs", "ts": "ts tsx mts cts", "typescript": "ts tsx mts cts",
	"py": "py pyi", "python": "py pyi", "rust": "rs", "ruby": "rb", "c": "c h", "cpp": "cpp cc cxx hpp hh h",
	"yaml": "yaml yml", "markdown": "md",
}

func (w *Workspace) grep(in *search) (action, error) {
	in.Mode = cmp.Or(in.Mode, "content")
	if !slices.Contains([]string{"content", "files_with_matches", "count"}, in.Mode) {
		return action{}, fmt.Errorf("output_mode must be content, files_with_matches or count, not %.40q", in.Mode)
	}
	expression := in.Pattern
	if in.AnyCase {
		expression = "(?i)" + expression
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return action{}, err
	}
	start, err := w.Locate(in.Path)
	if err != nil {
		return action{}, err
	}
	in.Path = start.Path()
	info, err := os.Stat(in.Path)
	if err != nil {
		return action{}, workspace.MissingFileError{Path: in.Path}
	}
	s := &searcher{search: *in, workspace: w, pattern: pattern}
	s.withSecrets = w.Secrets.ByPath(in.Path, info.IsDir()) != "" || !info.IsDir() && w.holdsSecrets(start)
	return action{ReadsSecrets: s.withSecrets, Do: func(ctx context.Context) (string, error) {
		if !info.IsDir() {
			s.searchFile(start)
			return s.result(), nil
		}
		err := start.InRoot(func(root *os.Root) error {
			s.searchFolder(ctx, root.FS(), start, ignore.NewTree(in.Path).Root(ctx))
			return ctx.Err()
		})
		return s.result(), err
	}}, nil
}

// searcher is one search under way.
type searcher struct {
	search
	workspace *Workspace
	pattern   *regexp.Regexp
	// withSecrets says that the search starts at a secret, which the operator has to allow.
	withSecrets bool

	found      strings.Builder
	unsearched []string
}

func (s *searcher) isFull() bool { return s.found.Len() >= ShownBytes }

// searchFolder follows no link.
func (s *searcher) searchFolder(ctx context.Context, root fs.FS, folder workspace.Location, scope ignore.Scope) {
	entries, err := fs.ReadDir(root, folder.Inside)
	if err != nil {
		s.unsearched = append(s.unsearched, err.Error())
	}
	for _, entry := range entries {
		location := workspace.Location{Root: folder.Root, Inside: path.Join(folder.Inside, entry.Name())}
		switch {
		case s.isFull() || ctx.Err() != nil:
			return
		case s.leavesOut(location.Path(), entry, scope):
		case entry.IsDir():
			s.searchFolder(ctx, root, location, scope.Enter(ctx, location.Path()))
		case entry.Type().IsRegular():
			s.searchFile(location)
		}
	}
}

func (s *searcher) leavesOut(path string, entry fs.DirEntry, scope ignore.Scope) bool {
	return entry.Name()[0] == '.' || entry.Name() == "node_modules" ||
		scope.Reason(path, entry.IsDir()) != "" ||
		entry.IsDir() && s.workspace.IsPrivate(path) ||
		!s.withSecrets && s.workspace.Secrets.ByName(path, entry.IsDir()) != ""
}

func (s *searcher) wantsType(name string) bool {
	kind := strings.TrimLeft(s.Type, "*.")
	ending := strings.TrimPrefix(filepath.Ext(name), ".")
	return kind == "" || slices.Contains(strings.Fields(cmp.Or(endings[kind], kind)), ending)
}

func (s *searcher) searchFile(file workspace.Location) {
	if !s.wantsType(file.Inside) {
		return
	}
	contents, err := file.Contents()
	if !s.withSecrets && s.workspace.Secrets.Reason(file.Path(), contents) != "" {
		return
	}
	name := s.workspace.shown(file)
	text := ""
	if err == nil {
		text, err = api.ReadText(name, bytes.NewReader(contents))
	}
	isBinary := bytes.IndexByte(contents, 0) >= 0
	if err != nil && !isBinary {
		s.unsearched = append(s.unsearched, err.Error())
	}
	s.searchText(name, text)
}

func (s *searcher) searchText(name, text string) {
	var number, count int
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSuffix(line, "\n")
		match := s.pattern.FindStringIndex(line)
		if match == nil {
			continue
		}
		count++
		if s.Mode == "content" && !s.isFull() {
			fmt.Fprintf(&s.found, "%s:%d:%s\n", name, number, around(line, match[0]))
		}
	}
	if count > 0 && s.Mode == "count" {
		fmt.Fprintf(&s.found, "%s:%d\n", name, count)
	} else if count > 0 && s.Mode != "content" {
		fmt.Fprintln(&s.found, name)
	}
}

// around returns a line, or of a long line the part near a match, with a mark where it is cut.
func around(line string, match int) string {
	start := max(min(match-longestMatch/4, len(line)-longestMatch), 0)
	end := min(start+longestMatch, len(line))
	part := strings.ToValidUTF8(line[start:end], "")
	if start > 0 {
		part = fmt.Sprintf("[%d bytes left out]…%s", start, part)
	}
	if end < len(line) {
		part += fmt.Sprintf("…[%d bytes left out]", len(line)-end)
	}
	return part
}

func (s *searcher) result() string {
	const nothing = "Nothing matches. " +
		"Hidden and ignored files, node_modules and files that may hold secrets are left out."
	result := cmp.Or(strings.TrimSpace(s.found.String()), nothing)
	if s.isFull() {
		result += "\n[there is more; narrow the search]"
	}
	if count := len(s.unsearched); count > 0 {
		named := strings.Join(s.unsearched[:min(count, namedUnsearched)], "\n")
		result += fmt.Sprintf("\n[%d could not be searched, such as:\n%s]", count, named)
	}
	return result
}

// shown is a path as a model can give it back.
func (w *Workspace) shown(p workspace.Location) string {
	if p.Root == w.Open[0] {
		return p.Inside
	}
	return p.Path()
}
