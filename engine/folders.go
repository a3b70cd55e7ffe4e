package engine

import (
	"context"
	"os"
	"slices"
	"strings"
	"unicode"

	"mimir/engine/api"
	"mimir/engine/internal/dialect/knowledge"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
)

// shownSkips is how many of a folder's skipped files the operator is shown.
const shownSkips = 2000

func (e *Engine) registerKnowledgeOperations() {
	r := e.Registry
	op.Handle(r, api.ListTodos, withNoInput(e.memory.TodoLists))
	op.Handle(r, api.ListLocks, withNoInput(e.memory.Locked))
	op.Handle(r, api.ListFolders, withNoInput(e.folders.List))
	op.Handle(r, api.GetSkipped, func(ctx context.Context, from op.Origin, in api.FolderPath) (api.Skips, error) {
		return e.folders.Skips(ctx, e.indexedAs(ctx, from, in.Path), shownSkips)
	})
	op.Handle(r, api.AddFolder, e.addFolder)
	op.Handle(r, api.RemoveFolder, e.removeFolder)
	knowledge.Register(r, knowledge.Services{
		Memory: e.memory, Embedding: e.embedder.Status,
		AddFolder: e.addFolder, RemoveFolder: e.removeFolder, Folders: e.folders.List, Skips: e.folders.Skips,
	})
}

// indexedAs follows links, unless a folder is listed under this very path.
func (e *Engine) indexedAs(ctx context.Context, from op.Origin, path string) string {
	path = e.access.Absolute(from.Folder, path)
	listed, _ := e.folders.List(ctx) // whatever follows meets the same fault
	if slices.ContainsFunc(listed.Folders, func(f api.Folder) bool { return f.Path == path }) {
		return path
	}
	return workspace.AsOnDisk(workspace.FollowLinks(path))
}

// addFolder lets an agent index only under the roots. What lies outside gets one answer, whether or not it exists.
func (e *Engine) addFolder(ctx context.Context, from op.Origin, request api.AddFolderRequest) (api.Folder, error) {
	if strings.TrimSpace(request.Path) == "" || strings.ContainsFunc(request.Path, unicode.IsControl) {
		return api.Folder{}, op.Errorf(api.CodeInvalidPath,
			"the path is blank or has a control character; name a folder")
	}
	typed := e.access.Absolute(from.Folder, request.Path)
	request.Path = workspace.FollowLinks(typed)
	info, err := os.Stat(request.Path)
	switch {
	case workspace.WithinAny(e.access.Private, request.Path):
		return api.Folder{}, op.Errorf(api.CodeOutsideRoots, "%s is Mimir's own, and is never indexed", typed)
	case !e.mayIndex(from, request.Path):
		return api.Folder{}, op.Errorf(api.CodeOutsideRoots, "%s is outside the folders that agents may read; "+
			"the user can run `mimir-tui folders add`, or put it in --roots", typed)
	case err != nil:
		return api.Folder{}, op.Errorf(api.CodePathNotFound, "there is no folder %s that can be read", typed)
	case !info.IsDir():
		return api.Folder{}, op.Errorf(api.CodeInvalidPath, "%s is a file; name its folder, with a file pattern", typed)
	}
	request.Path = workspace.AsOnDisk(request.Path)
	request.Fixed = from.Role == op.Operator
	return e.folders.Add(ctx, request)
}

func (e *Engine) removeFolder(ctx context.Context, from op.Origin, in api.FolderPath) (api.Removed, error) {
	if strings.TrimSpace(in.Path) == "" {
		return api.Removed{}, op.Errorf(api.CodeInvalidPath, "the path is blank; name a folder")
	}
	path := e.indexedAs(ctx, from, in.Path)
	if !e.mayIndex(from, path) {
		return api.Removed{}, op.Errorf(api.CodeOutsideRoots, "%s is outside the folders that agents may read; "+
			"the user can run `mimir-tui folders remove`", in.Path)
	}
	return e.folders.Remove(ctx, path, from.Role == op.Operator)
}

// mayIndex reports whether a caller may add a folder to the index, or remove it.
func (e *Engine) mayIndex(from op.Origin, path string) bool {
	return from.Role == op.Operator || workspace.WithinAny(e.access.RootsFor(from.Folder).Open, path)
}
