package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"mimir/engine/api"
	"mimir/engine/internal/dialect/engram"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/markdown"
	"mimir/engine/op"
)

// readArchive reads what an import names, in whichever format it is.
func (e *Engine) readArchive(ctx context.Context, from op.Origin, in api.Import) (memory.Archive, error) {
	if !isMarkdown(in.Path) {
		archive, err := engram.ReadFile(ctx, in.Path)
		if err == nil && in.Project != "" {
			err = errors.New("only Markdown notes can be given a project; leave out --project")
		}
		return archive, err
	}
	project, err := e.memory.Project(ctx, from, in.Project)
	if err != nil {
		return memory.Archive{}, err
	}
	return markdown.Read(ctx, e.memory, in.Path, project)
}

// isMarkdown reports whether a path is a Markdown file, or a folder other than Engram's.
func isMarkdown(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if !info.IsDir() {
		return markdown.IsFileName(path)
	}
	_, err = os.Stat(filepath.Join(path, engram.DatabaseName))
	return err != nil
}

func (e *Engine) exportMarkdown(
	ctx context.Context, from op.Origin, in api.MarkdownExport,
) (api.MarkdownExported, error) {
	if !filepath.IsAbs(in.Folder) {
		return api.MarkdownExported{}, op.Errorf(op.CodeInvalidParams, "give the folder as an absolute path")
	}
	if in.Project != "" {
		if _, err := e.memory.KnownProject(ctx, from, in.Project); err != nil {
			return api.MarkdownExported{}, err
		}
	}
	return markdown.Export(ctx, e.memory, from, in)
}
