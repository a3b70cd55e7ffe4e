package index

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// changeFolders calls change while the watchers around dir are stopped, and then starts those that are still needed.
func (ix *Index) changeFolders(
	ctx context.Context, dir string, change func(context.Context, []store.Folder) error,
) error {
	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	defer ix.Feed.Publish(op.TopicFolders)
	ctx = context.WithoutCancel(ctx) // half a change would be worse than all of it
	folders, err := ix.Store.Folders(ctx)
	if err != nil {
		return err
	}

	ix.stopWatchers(dir)
	changeErr := change(ctx, folders)
	after, readErr := ix.Store.Folders(ctx)
	if readErr == nil {
		folders = after
	}
	ix.startWatchers(folders)
	return cmp.Or(changeErr, readErr)
}

// Add indexes a folder in the background, or scans it again with these options. The path must have no symbolic link
// in it.
func (ix *Index) Add(ctx context.Context, request api.AddFolderRequest) (api.Folder, error) {
	if err := ix.validate(request); err != nil {
		return api.Folder{}, err
	}
	folder := store.Folder{Path: request.Path, FolderOptions: request.FolderOptions}
	err := ix.changeFolders(ctx, request.Path, func(ctx context.Context, folders []store.Folder) error {
		if err := applyOperatorLimits(&folder, folders); err != nil {
			return err
		}
		if !request.Reset {
			keepOptions(&folder, request, folders)
		}
		return ix.addFolder(ctx, &folder, withoutRemoved(folders))
	})
	added := ix.statusOf(folder)
	if err != nil {
		return added, err
	}
	added.Indexed, added.Skipped, err = ix.Store.CountFiles(ctx, folder.ID)
	return added, err
}

func (ix *Index) validate(request api.AddFolderRequest) error {
	if err := CheckPatterns(slices.Concat(request.Include, request.Ignore)); err != nil {
		return err
	}
	if request.DebounceMS < 0 || request.DebounceMS > maxDebounceMS {
		return op.Errorf(op.CodeInvalidParams, "debounce_ms must be from 0 to %d", maxDebounceMS)
	}
	if reason := ix.Secrets.ByPath(request.Path, true); reason != "" {
		return op.Errorf(api.CodeInvalidPath,
			"%s %s; to index it anyway, change the setting sensitive-files", request.Path, reason)
	}
	names := strings.Join(slices.Concat([]string{request.Path}, request.Include, request.Ignore), " ")
	if err := ix.Filter.CheckName("the folder's path or a pattern", names); err != nil {
		return op.Errorf(api.CodeInvalidPath, "%v", err)
	}
	return nil
}

// addFolder stores a folder beside those that are indexed already, and sets its ID.
func (ix *Index) addFolder(ctx context.Context, folder *store.Folder, indexed []store.Folder) error {
	isNew := !slices.ContainsFunc(indexed, func(f store.Folder) bool { return f.Path == folder.Path })
	if isNew && len(indexed) >= maxFolders {
		return op.Errorf(op.CodeTooLarge,
			"%d folders are indexed, which is the limit; remove a folder, or index a parent of several", maxFolders)
	}
	if err := ix.putFolder(ctx, folder); err != nil {
		return err
	}
	return ix.dropFromOuterFolders(ctx, *folder, indexed)
}

func (ix *Index) putFolder(ctx context.Context, folder *store.Folder) error {
	return ix.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutFolder(folder) })
}

// applyOperatorLimits stops an agent from indexing what the operator left out of a folder, or kept from the model.
// A folder is Fixed if the operator chose its options.
func applyOperatorLimits(asked *store.Folder, folders []store.Folder) error {
	if asked.Fixed {
		return nil
	}
	for _, f := range slices.Backward(folders) { // the innermost first
		if !f.Fixed || !containsPath(f.Path, asked.Path) {
			continue
		}
		if f.Path != asked.Path {
			return op.Errorf(api.CodeInvalidPath, "the folder is within %s, whose index options the user chose; "+
				"search that folder, or ask the user to run `mimir-tui folders add`", f.Path)
		}
		asked.FolderOptions = f.FolderOptions
		return nil
	}
	return nil
}

// keepOptions fills in what the operator chose before, so that a rescan sends nothing new to a model.
func keepOptions(asked *store.Folder, request api.AddFolderRequest, folders []store.Folder) {
	for _, previous := range folders {
		if previous.Path != asked.Path || !previous.Fixed {
			continue
		}
		asked.Shallow = asked.Shallow || (previous.Shallow && !request.Deep)
		asked.WordsOnly = asked.WordsOnly || (previous.WordsOnly && !request.Embedded)
		if len(asked.Include) == 0 {
			asked.Include = previous.Include
		}
		if len(asked.Ignore) == 0 {
			asked.Ignore = previous.Ignore
		}
	}
}

// dropFromOuterFolders removes a new folder's files from the folders that contain it, before its watcher reads them.
func (ix *Index) dropFromOuterFolders(ctx context.Context, inner store.Folder, folders []store.Folder) error {
	for _, outer := range folders {
		relative, _ := filepath.Rel(outer.Path, inner.Path) // both are absolute, so it cannot fail
		if !containsPath(outer.Path, inner.Path) || relative == "." {
			continue
		}
		entries, err := ix.Store.FilesUnder(ctx, outer.ID, relative)
		if err != nil {
			return err
		}
		if _, err := ix.drop(ctx, entries); err != nil {
			return err
		}
	}
	return nil
}

// Remove takes a folder's files out of memory, and leaves the disk alone. Unless forGood is set, the folder stays
// listed with its options, so that it can be added again.
func (ix *Index) Remove(ctx context.Context, dir string, forGood bool) (counts api.Removed, _ error) {
	isTarget := func(f store.Folder) bool { return f.Path == dir && (forGood || !isRemoved(f)) }
	err := ix.changeFolders(ctx, dir, func(ctx context.Context, folders []store.Folder) (err error) {
		i := slices.IndexFunc(folders, isTarget)
		if i < 0 {
			return notIndexed(dir)
		}
		counts, err = ix.removeFolder(ctx, folders[i], forGood)
		counts.Path = dir
		return err
	})
	return counts, err
}

// removeFolder marks the folder as removed first, so that Run can finish the job after a crash.
func (ix *Index) removeFolder(ctx context.Context, folder store.Folder, forGood bool) (api.Removed, error) {
	folder.RemovedAt = time.Now()
	if err := ix.putFolder(ctx, &folder); err != nil {
		return api.Removed{}, err
	}
	counts, err := ix.dropAllFiles(ctx, folder)
	if err != nil || !forGood {
		return counts, err
	}
	return counts, ix.Store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteFolder(folder.ID) })
}

func notIndexed(dir string) error {
	return op.Errorf(api.CodeFolderNotFound, "%s is not an indexed folder; list the folders to see which are indexed", dir)
}

func (ix *Index) dropAllFiles(ctx context.Context, folder store.Folder) (api.Removed, error) {
	entries, err := ix.Store.FilesUnder(ctx, folder.ID, ".")
	if err != nil {
		return api.Removed{}, err
	}
	return ix.drop(ctx, entries)
}

func (ix *Index) statusOf(f store.Folder) (status api.Folder) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if fw := ix.watchers[f.ID]; fw != nil {
		fw.mu.Lock()
		defer fw.mu.Unlock()
		status = fw.status
	}
	status.Folder = f
	switch {
	case isRemoved(f):
		status.State = api.FolderRemoved
	case status.State == "" && ix.Passive:
		status.State = api.FolderIdle
	case status.State == "":
		status.State = api.FolderIndexing
	}
	return status
}

// List returns the status of each folder.
func (ix *Index) List(ctx context.Context) (api.Folders, error) {
	folders, err := ix.Store.Folders(ctx)
	if err != nil {
		return api.Folders{}, err
	}
	statuses := make([]api.Folder, len(folders))
	for i, folder := range folders {
		status := ix.statusOf(folder)
		if status.Indexed, status.Skipped, err = ix.Store.CountFiles(ctx, folder.ID); err != nil {
			return api.Folders{}, err
		}
		statuses[i] = status
	}
	return api.Folders{Folders: statuses}, nil
}

// Skips returns up to limit entries of a folder that are not indexed, each with the reason.
func (ix *Index) Skips(ctx context.Context, dir string, limit int) (api.Skips, error) {
	folders, err := ix.Store.Folders(ctx)
	if err != nil {
		return api.Skips{}, err
	}
	i := slices.IndexFunc(folders, func(f store.Folder) bool { return f.Path == dir })
	if i < 0 {
		return api.Skips{}, notIndexed(dir)
	}
	entries, err := ix.Store.Skipped(ctx, folders[i].ID, limit)
	if err != nil {
		return api.Skips{}, err
	}
	_, total, err := ix.Store.CountFiles(ctx, folders[i].ID)
	if err != nil {
		return api.Skips{}, err
	}

	skips := make([]api.Skip, len(entries))
	for i, entry := range entries {
		skips[i] = api.Skip{Path: pathOf(entry), Reason: cmp.Or(entry.Skipped, "redacted, until it next changes")}
		if entry.IsDir {
			skips[i].Path += "/"
		}
	}
	return api.Skips{Skips: skips, More: max(total-len(entries), 0)}, nil
}
