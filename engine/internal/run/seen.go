package run

import (
	"slices"

	"mimir/engine/graph"
	"mimir/engine/internal/table"
)

// SeenFile is a file as a call node last read or wrote it. Its JSON is a stored format.
type SeenFile struct {
	// Key stands for the file's path, and Digest for its contents. Digest is empty if there was no such file.
	Key    string `json:"key"`
	Digest string `json:"digest,omitempty"`
	// UnreadFrom is the first line that was not read, or 0 if all were.
	UnreadFrom int `json:"unread_from,omitempty"`
}

func (f *flow) noteSeen(seen *SeenFile) {
	if seen == nil {
		return
	}
	if f.seenFiles == nil {
		f.seenFiles = map[string]SeenFile{}
	}
	f.seenFiles[seen.Key] = *seen
}

// SeenFile returns a file as it was for the step's own graph, or else for a graph around it. What another
// item of a map has seen does not count.
func (s *Step) SeenFile(key string) (_ SeenFile, isKnown bool) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	for inner := s.step; inner != nil; inner = inner.flow.parent {
		if seen, isKnown := inner.flow.seenFiles[key]; isKnown {
			return seen, true
		}
	}
	return SeenFile{}, false
}

// FileOfRow returns the file that a glob read for the step's row, with the text that it had then.
func (s *Step) FileOfRow() (path, content string, isFile bool) {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.request.Rows == nil || !r.request.Rows.AreFiles {
		return "", "", false
	}
	rows, _ := r.request.Input.Any.([]any)
	at := slices.IndexFunc(r.rowFlows(), func(row *flow) bool { return row.contains(s.step) })
	if at < 0 || at >= len(rows) {
		return "", "", false
	}
	path, content = table.FileOf(rows[at])
	return path, content, true
}

// hasStaleRead reports that a step read a file which somebody has changed since. The run's own writes do not count.
func (r *run) hasStaleRead(s *step) bool {
	call, isCall := s.vertex.Config.(*graph.Call)
	if !isCall || call.Operation != "read_file" || len(s.parts) == 0 {
		return false
	}
	read := s.parts[len(s.parts)-1]
	seen := read.end.Seen
	if seen == nil {
		return false
	}
	now, isFound := r.manager.DigestOfRead(r.request.Folder, r.cache.load(read.begin.text).Prompt, seen.Key)
	return isFound && now != seen.Digest && now != s.flow.seenFiles[seen.Key].Digest
}
