package api

// ExportMarkdown is a change, since the store remembers what each file says.
var ExportMarkdown = changes[MarkdownExport, MarkdownExported]("memory_export_markdown",
	"Write the live notes into a folder as Markdown files, or bring such a folder up to date.")

// MarkdownExport names a folder by its absolute path, and the project to export, or none for all.
type MarkdownExport struct {
	Folder  string `json:"folder"`
	Project string `json:"project,omitempty"`
}

// MarkdownExported counts the files of a Markdown export.
type MarkdownExported struct {
	Written   int `json:"written"`
	Unchanged int `json:"unchanged"`
	// Removed counts the files of notes that were deleted, redacted or renamed.
	Removed int `json:"removed"`
}
