package run

// SeenFile is a file as a call node last read or wrote it. Its JSON is a stored format.
type SeenFile struct {
	// Key stands for the file's path, and Digest for its contents. Digest is empty if there was no such file.
	Key    string `json:"key"`
	Digest string `json:"digest,omitempty"`
}

func (f *flow) noteSeen(seen *SeenFile) {
	if seen == nil {
		return
	}
	if f.seenFiles == nil {
		f.seenFiles = map[string]string{}
	}
	f.seenFiles[seen.Key] = seen.Digest
}

// SeenFile returns the digest that a file had for the step's own graph, or else for a graph around it. What another
// item of a map has seen does not count.
func (s *Step) SeenFile(key string) (digest string, isKnown bool) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	for inner := s.step; inner != nil; inner = inner.flow.parent {
		if digest, isKnown := inner.flow.seenFiles[key]; isKnown {
			return digest, true
		}
	}
	return "", false
}
