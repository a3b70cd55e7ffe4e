package engine

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"mimir/engine/api"
	"mimir/engine/internal/dialect/knowledge"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// shownSkips is how many of a folder's skipped files the operator is shown.
const shownSkips = 2000

func (e *Engine) registerKnowledgeOperations() {
	r := e.Registry
	op.Handle(r, api.ListTodos, forAnyone(func(ctx context.Context, _ op.None) (api.Listed, error) { return e.memory.TodoLists(ctx) }))
	op.Handle(r, api.ListLocks, forAnyone(func(ctx context.Context, _ op.None) (api.Listed, error) { return e.memory.Locked(ctx) }))
	op.Handle(r, api.ListFolders, forAnyone(func(ctx context.Context, _ op.None) (api.Folders, error) { return e.folders.List(ctx) }))
	op.Handle(r, api.GetSkipped, func(ctx context.Context, from op.Origin, in api.FolderPath) (api.Skips, error) {
		return e.folders.Skips(ctx, e.indexedAs(ctx, from, in.Path), shownSkips)
	})
	op.Handle(r, api.AddFolder, e.addFolder)
	op.Handle(r, api.RemoveFolder, e.removeFolder)
	knowledge.Register(r, knowledge.Services{
		Memory: e.memory, Embedding: e.embedder.Status, AddFolder: e.addFolder, RemoveFolder: e.removeFolder, Folders: e.folders.List, Skips: e.folders.Skips,
	})
}

// absolute reads a path as its caller would: from the home folder after a ~, and else from their own, or the first root.
func (e *Engine) absolute(from op.Origin, path string) string {
	if path = textual.Path(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	bases := slices.DeleteFunc(append([]string{from.Folder}, e.config.Roots...), func(base string) bool { return !filepath.IsAbs(base) })
	return filepath.Join(append(bases, "/")[0], path)
}

// indexedAs follows links, unless a folder is listed under this very path.
func (e *Engine) indexedAs(ctx context.Context, from op.Origin, path string) string {
	path = e.absolute(from, path)
	listed, _ := e.folders.List(ctx) // whatever follows meets the same fault
	if slices.ContainsFunc(listed.Folders, func(f api.Folder) bool { return f.Path == path }) {
		return path
	}
	return asOnDisk(resolved(path))
}

// asOnDisk gives a folder one spelling, on a disk that takes a name in any case.
func asOnDisk(path string) string {
	above, name := filepath.Dir(path), filepath.Base(path)
	if _, err := os.Lstat(path); err != nil || above == path {
		return path
	}
	entries, _ := os.ReadDir(above) // one that cannot be listed leaves the name as typed
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }) {
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
			name = entries[i].Name()
		}
	}
	return filepath.Join(asOnDisk(above), name)
}

// addFolder lets an agent index only under the roots. What lies outside gets one answer, whether or not it exists.
func (e *Engine) addFolder(ctx context.Context, from op.Origin, order api.FolderOrder) (api.Folder, error) {
	if strings.TrimSpace(order.Path) == "" || strings.ContainsFunc(order.Path, unicode.IsControl) {
		return api.Folder{}, op.Errorf(api.CodeInvalidPath, "the path is blank or has a control character; name a folder")
	}
	typed := e.absolute(from, order.Path)
	order.Path = resolved(typed)
	inside := func(folder string) bool { return workspace.Within(folder, order.Path) }
	switch info, err := os.Stat(order.Path); {
	case slices.ContainsFunc(e.ownFolders(), inside):
		return api.Folder{}, op.Errorf(api.CodeOutsideRoots, "%s is Mimir's own, and is never indexed", typed)
	case from.Role != op.Operator && !slices.ContainsFunc(e.rootsFor(from.Folder).Open, inside):
		return api.Folder{}, op.Errorf(api.CodeOutsideRoots, "%s is outside the folders that agents may read; the user can run `mimir-tui folders add`, or put it in --roots", typed)
	case err != nil:
		return api.Folder{}, op.Errorf(api.CodePathNotFound, "there is no folder %s that can be read", typed)
	case !info.IsDir():
		return api.Folder{}, op.Errorf(api.CodeInvalidPath, "%s is a file; name its folder, with a file pattern", typed)
	}
	order.Path, order.Fixed = asOnDisk(order.Path), from.Role == op.Operator
	return e.folders.Add(ctx, order)
}

func (e *Engine) removeFolder(ctx context.Context, from op.Origin, in api.FolderPath) (api.Removed, error) {
	if strings.TrimSpace(in.Path) == "" {
		return api.Removed{}, op.Errorf(api.CodeInvalidPath, "the path is blank; name a folder")
	}
	path := e.indexedAs(ctx, from, in.Path)
	if from.Role != op.Operator && !slices.ContainsFunc(e.rootsFor(from.Folder).Open, func(root string) bool { return workspace.Within(root, path) }) {
		return api.Removed{}, op.Errorf(api.CodeOutsideRoots, "%s is outside the folders that agents may read; the user can run `mimir-tui folders remove`", in.Path)
	}
	return e.folders.Remove(ctx, path, from.Role == op.Operator)
}
