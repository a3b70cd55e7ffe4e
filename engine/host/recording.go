package host

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/host/transcript"
	"mimir/engine/internal/proc"
)

// Recording is a host that keeps transcripts of its sessions, which Mimir can import and redact.
type Recording interface {
	Interactive
	// HistoryFolders returns the folders in which the host keeps its history for a user with this environment.
	HistoryFolders(environment []string) []string
	// TranscriptPatterns match the transcripts in such a folder.
	TranscriptPatterns() []string
	// CopyPatterns match the other files there that repeat what was said or edited, such as the history of prompts
	// and the copies of files with which the host undoes its edits.
	CopyPatterns() []string
	// ReadTranscript yields the entries that come after a cursor, and moves the cursor. It never changes the file.
	ReadTranscript(ctx context.Context, path string, cursor *transcript.Cursor, yield func(transcript.Entry) error) error
}

// Snapshotting is a host that keeps copies of the user's files in git stores of its own, to undo its edits.
type Snapshotting interface {
	Recording
	// GitStorePatterns match the file HEAD of each such store in a history folder.
	GitStorePatterns() []string
}

// FolderIn returns the folder that a variable of an environment names, or else a path in its home folder.
func FolderIn(environment []string, variable string, inHome ...string) string {
	inHomeFolder := filepath.Join(proc.Lookup(environment, "HOME"), filepath.Join(inHome...))
	return filepath.Clean(cmp.Or(proc.Lookup(environment, variable), inHomeFolder))
}

// FilesIn returns the regular files in a folder that match any of some patterns.
func FilesIn(folder string, patterns []string) []string {
	var parts [][]string
	for _, pattern := range patterns {
		parts = append(parts, strings.Split(pattern, "/"))
	}
	return appendMatches(nil, folder, parts)
}

// appendMatches reads each folder once, however many patterns lead into it. Glob would also look at each file for each
// pattern, which with thousands of transcripts takes longer than a search.
func appendMatches(paths []string, folder string, patterns [][]string) []string {
	entries, _ := os.ReadDir(folder) // a folder that is not there has no files
	for _, entry := range entries {
		var isWanted bool
		var deeper [][]string
		for _, parts := range patterns {
			matches, _ := filepath.Match(parts[0], entry.Name()) // the patterns are valid
			isWanted = isWanted || matches && len(parts) == 1
			if matches && len(parts) > 1 {
				deeper = append(deeper, parts[1:])
			}
		}
		if !isWanted && deeper == nil {
			continue
		}

		path := filepath.Join(folder, entry.Name())
		switch kind := kindBehindLink(path, entry.Type()); {
		case kind.IsRegular() && isWanted:
			paths = append(paths, path)
		case kind.IsDir() && deeper != nil:
			paths = appendMatches(paths, path, deeper)
		}
	}
	return paths
}

func kindBehindLink(path string, kind fs.FileMode) fs.FileMode {
	if kind == fs.ModeSymlink {
		if target, err := os.Stat(path); err == nil {
			return target.Mode()
		}
	}
	return kind
}

// Process is a running process of a host.
type Process struct {
	proc.Status
	Command []string
	Folder  string
}

// ProcessesOf lists the user's processes of a host.
func ProcessesOf(agent Interactive) (processes []Process) {
	program := agent.StartCommand("")[0]
	for _, pid := range proc.AllPIDs() {
		command := proc.CommandOf(pid)
		if !proc.RunsProgram(command, program) {
			continue
		}
		status, isRunning := proc.Inspect(pid)
		if folder := proc.FolderOf(pid); isRunning && folder != "" {
			processes = append(processes, Process{Status: status, Command: command, Folder: folder})
		}
	}
	return processes
}

// MayHave reports whether the process may be that of a session in a folder, which was last active at some time.
func (p Process) MayHave(folder string, lastActive time.Time) bool {
	const clockError = 2 * time.Second // a process's start is known only roughly
	resolved, _ := filepath.EvalSymlinks(folder)
	isDaemon := slices.Contains(p.Command, "app-server") // it only serves the others
	return !isDaemon && p.Folder == resolved && p.StartedAt.Before(lastActive.Add(clockError))
}
