package history

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/op"
	"mimir/store"
)

// file is a transcript as it is on disk.
type file struct {
	agent    host.Recording
	path     string
	size     int64
	modified time.Time
}

// filesIn lists the transcripts in some folders.
func filesIn(folders []store.AgentFolder) (files []file) {
	for _, folder := range folders {
		agent, isKnown := all.Named[host.Recording](folder.Agent)
		if !isKnown {
			continue
		}
		for _, path := range host.FilesIn(folder.Path, agent.TranscriptPatterns()) {
			if found, exists := (file{agent: agent, path: path}).asItIsNow(); exists {
				files = append(files, found)
			}
		}
	}
	return files
}

// asItIsNow counts a database's write-ahead log as a part of it.
func (f file) asItIsNow() (_ file, exists bool) {
	info, err := os.Stat(f.path)
	if err != nil || !info.Mode().IsRegular() {
		return f, false
	}
	f.size = info.Size()
	f.modified = info.ModTime()
	if filepath.Ext(f.path) != ".db" {
		return f, true
	}
	if log, err := os.Stat(f.path + "-wal"); err == nil && log.Size() > 0 {
		f.size += log.Size()
		f.modified = log.ModTime()
	}
	return f, true
}

func (f file) key() int64   { return digest(f.path) }
func (f file) stamp() int64 { return digest(fmt.Sprint(f.size, f.modified.UnixNano())) }

func digest(text string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // it never fails
	return int64(hash.Sum64() >> 1)
}

// Describe counts each agent's transcripts. It opens none of them.
func (h *History) Describe(ctx context.Context, from op.Origin) (api.History, error) {
	followed, named, err := h.Folders(ctx, from)
	if err != nil {
		return api.History{}, err
	}
	described := api.History{Agents: []api.AgentHistory{}}
	for _, agent := range all.Hosts[host.Recording]() {
		found := describeAgent(agent, followed, named)
		if found.Transcripts == 0 {
			continue
		}
		if found.FormatHasChanged, err = h.hasFormatChanged(ctx, agent.Name()); err != nil {
			return described, err
		}
		described.Agents = append(described.Agents, found)
	}

	unredacted, err := h.Store.UnredactedFiles(ctx)
	for _, waiting := range unredacted {
		if !slices.Contains(described.Unredacted, waiting.Path) {
			described.Unredacted = append(described.Unredacted, waiting.Path)
		}
	}
	return described, err
}

func describeAgent(agent host.Recording, followed, named []store.AgentFolder) api.AgentHistory {
	found := api.AgentHistory{Agent: agent.Name(), Title: agent.Title(), Followed: true}
	for _, folder := range slices.Concat(followed, named) {
		if folder.Agent != agent.Name() || slices.Contains(found.Folders, folder.Path) {
			continue
		}
		files := filesIn([]store.AgentFolder{folder})
		if len(files) == 0 {
			continue
		}
		found.Folders = append(found.Folders, folder.Path)
		found.Followed = found.Followed && slices.Contains(followed, folder)
		found.Transcripts += len(files)
		for _, f := range files {
			found.Bytes += f.size
			if found.Oldest.IsZero() || f.modified.Before(found.Oldest) {
				found.Oldest = f.modified
			}
		}
	}
	return found
}

// hasFormatChanged reports whether most of an agent's latest transcripts gave nothing, or had mostly unknown lines.
func (h *History) hasFormatChanged(ctx context.Context, agent string) (bool, error) {
	const (
		sample = 5
		// enoughLines is more than an agent writes for a session in which nothing was asked.
		enoughLines = 20
	)
	latest, err := h.Store.LatestTranscripts(ctx, agent, sample)
	misread := 0
	for _, t := range latest {
		if 2*t.Skipped > t.Lines || t.Entries == 0 && t.Lines >= enoughLines {
			misread++
		}
	}
	return misread > 0 && 2*misread >= len(latest), err
}
