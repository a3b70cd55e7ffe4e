package knowledge

import (
	"strconv"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/op"
)

// maxShownSkips is how many of each folder's skipped files an agent is shown.
const maxShownSkips = 20

type indexArguments struct {
	Path       string   `json:"path" jsonschema:"Within your working folder, or one that the user has opened to agents."`
	Recursive  *bool    `json:"recursive,omitempty" jsonschema:"True by default."`
	DebounceMS int      `json:"debounce_ms,omitempty" jsonschema:"How long to wait after a change before reading it; 500 by default."`
	Include    []string `json:"file_patterns,omitempty" jsonschema:"Only the files that match one of these globs, such as *.go."`
	Ignore     []string `json:"ignore_patterns,omitempty" jsonschema:"As in .gitignore, which also applies."`
	Embed      *bool    `json:"generate_embeddings,omitempty" jsonschema:"True by default, where a model is set."`
}

type folderReply struct {
	envelope
	Path      string `json:"path"`
	Container string `json:"containerPath"`
}

type indexReply struct {
	folderReply
	Indexed   int   `json:"files_indexed"`
	ElapsedMS int64 `json:"elapsed_ms"`
}

func (c call) indexFolder(in indexArguments) (indexReply, error) {
	began := time.Now()
	options := api.FolderOptions{
		Shallow:    !dialect.ValueOr(in.Recursive, true),
		WordsOnly:  !dialect.ValueOr(in.Embed, true),
		DebounceMS: in.DebounceMS,
		Include:    in.Include,
		Ignore:     in.Ignore,
	}
	folder, err := c.AddFolder(c.ctx, c.from, api.AddFolderRequest{Path: in.Path, FolderOptions: options})

	message := withMessage("The folder is being indexed in the background; list_folders shows the progress.")
	if folder.Fixed {
		message.Message += " It keeps the options that the user gave it."
	}
	return indexReply{
		folderReply: folderReply{envelope: message, Path: folder.Path, Container: folder.Path},
		Indexed:     folder.Indexed,
		ElapsedMS:   time.Since(began).Milliseconds(),
	}, err
}

type removeFolderReply struct {
	folderReply
	Files  int `json:"files_removed"`
	Chunks int `json:"chunks_removed"`
}

func (c call) removeFolder(in api.FolderPath) (removeFolderReply, error) {
	gone, err := c.RemoveFolder(c.ctx, c.from, in)
	message := withMessage("The folder is no longer indexed. Its files on disk are unchanged.")
	return removeFolderReply{
		folderReply: folderReply{envelope: message, Path: gone.Path, Container: gone.Path},
		Files:       gone.Files,
		Chunks:      gone.Chunks,
	}, err
}

type watch struct {
	ID         string `json:"watch_id"`
	Folder     string `json:"folder"`
	Container  string `json:"containerPath"`
	Recursive  bool   `json:"recursive"`
	Indexed    int    `json:"files_indexed"`
	LastUpdate string `json:"last_update,omitempty"`
	Active     bool   `json:"active"`

	Status   string       `json:"status"`
	Progress api.Progress `json:"progress,omitzero"`
	Current  string       `json:"currentFile,omitempty"`
	Skipped  int          `json:"files_skipped"`
	Skips    []api.Skip   `json:"skipped"`
	Error    string       `json:"error,omitempty"`
	Message  string       `json:"message,omitempty"`
}

type foldersReply struct {
	Watches []watch `json:"watches"`
	Total   int     `json:"total"`
	Backlog int     `json:"embedding_backlog"`
}

var statuses = map[api.FolderState]string{
	api.FolderIndexing: "indexing",
	api.FolderWatched:  "completed",
	api.FolderFailed:   "error",
	api.FolderIdle:     "queued",
}

func (c call) listFolders(op.None) (foldersReply, error) {
	listed, err := c.Folders(c.ctx)
	if err != nil {
		return foldersReply{}, err
	}
	out := foldersReply{Watches: []watch{}}
	for _, folder := range listed.Folders {
		if folder.State == api.FolderRemoved {
			continue
		}
		skips, err := c.Skips(c.ctx, folder.Path, maxShownSkips)
		if err != nil {
			return foldersReply{}, err
		}
		out.Watches = append(out.Watches, watchOf(folder, skips.Skips))
	}

	embedding, err := c.Embedding(c.ctx)
	out.Total = len(out.Watches)
	out.Backlog = embedding.Backlog
	return out, err
}

func watchOf(folder api.Folder, skips []api.Skip) watch {
	entry := watch{
		ID:        "watch-" + strconv.FormatInt(folder.ID, 10),
		Folder:    folder.Path,
		Container: folder.Path,
		Recursive: !folder.Shallow,
		Indexed:   folder.Indexed,
		Active:    folder.State != api.FolderFailed,
		Status:    statuses[folder.State],
		Progress:  folder.Progress,
		Current:   folder.Current,
		Skipped:   folder.Skipped,
		Skips:     skips,
	}
	if !folder.ChangedAt.IsZero() {
		entry.LastUpdate = isoTime(folder.ChangedAt)
	}
	if folder.Problem != nil {
		entry.Error = strings.ToLower(folder.Problem.Code)
		entry.Message = folder.Problem.Message
	}
	return entry
}
