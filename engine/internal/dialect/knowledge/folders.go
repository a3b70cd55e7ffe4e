package knowledge

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// shownSkips is how many of each folder's skipped files an agent is shown.
const shownSkips = 20

type indexArguments struct {
	Path       string   `json:"path" jsonschema:"Within your working folder, or one that the user has opened to agents."`
	Recursive  *bool    `json:"recursive,omitempty" jsonschema:"True by default."`
	DebounceMS int      `json:"debounce_ms,omitempty" jsonschema:"How long it must be quiet before a change is read; 500 by default."`
	Include    []string `json:"file_patterns,omitempty" jsonschema:"Only the files that match one of these globs, such as *.go."`
	Ignore     []string `json:"ignore_patterns,omitempty" jsonschema:"As in .gitignore, which is heeded too."`
	Embed      *bool    `json:"generate_embeddings,omitempty" jsonschema:"True by default, where a model is set."`
}

type place struct {
	envelope
	Path      string `json:"path"`
	Container string `json:"containerPath"`
}

type indexing struct {
	place
	Indexed   int   `json:"files_indexed"`
	ElapsedMS int64 `json:"elapsed_ms"`
}

func (c call) indexFolder(in indexArguments) (indexing, error) {
	began, yes := time.Now(), new(true)
	folder, err := c.AddFolder(c.ctx, c.from, api.FolderOrder{Path: in.Path, FolderOptions: api.FolderOptions{
		Shallow: !*cmp.Or(in.Recursive, yes), WordsOnly: !*cmp.Or(in.Embed, yes), DebounceMS: in.DebounceMS, Include: in.Include, Ignore: in.Ignore,
	}})
	message := said("It is being indexed in the background; list_folders shows how far that has come.")
	if folder.Fixed {
		message.Message += " It keeps the options that the user gave it."
	}
	return indexing{place{message, folder.Path, folder.Path}, folder.Indexed, time.Since(began).Milliseconds()}, err
}

type removal struct {
	place
	Files  int `json:"files_removed"`
	Chunks int `json:"chunks_removed"`
}

func (c call) removeFolder(in api.FolderPath) (removal, error) {
	gone, err := c.RemoveFolder(c.ctx, c.from, in)
	return removal{place{said("It is no longer indexed. Its files are as they were."), gone.Path, gone.Path}, gone.Files, gone.Chunks}, err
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

type watches struct {
	Watches []watch `json:"watches"`
	Total   int     `json:"total"`
	Backlog int     `json:"embedding_backlog"`
}

var statuses = map[api.FolderState]string{api.FolderIndexing: "indexing", api.FolderWatched: "completed", api.FolderFailed: "error", api.FolderIdle: "queued"}

func (c call) listFolders(op.None) (watches, error) {
	listed, err := c.Folders(c.ctx)
	embedding, failed := c.Embedding(c.ctx)
	out := watches{Watches: []watch{}, Backlog: embedding.Backlog}
	for _, f := range listed.Folders {
		if f.State == api.FolderRemoved {
			continue
		}
		skips, unlisted := c.Skips(c.ctx, f.Path, shownSkips)
		w := watch{
			ID: "watch-" + strconv.FormatInt(f.ID, 10), Folder: f.Path, Container: f.Path, Recursive: !f.Shallow, Indexed: f.Indexed, Active: f.State != api.FolderFailed,
			Status: statuses[f.State], Progress: f.Progress, Current: f.Current, Skipped: f.Skipped, Skips: skips.Skips,
		}
		if !f.ChangedAt.IsZero() {
			w.LastUpdate = iso(f.ChangedAt)
		}
		if f.Problem != nil {
			w.Error, w.Message = strings.ToLower(f.Problem.Code), f.Problem.Message
		}
		out.Watches, out.Total, err = append(out.Watches, w), out.Total+1, cmp.Or(err, unlisted)
	}
	return out, cmp.Or(err, failed)
}
