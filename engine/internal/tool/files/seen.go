package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
)

// Seen is a file as an agent last read or wrote it. Its JSON is a stored format.
type Seen struct {
	Path string `json:"path"`
	// Digest is empty if there was no such file.
	Digest string `json:"digest"`
	// UnreadFrom is the first line that the agent has not read. It is 0 once the agent knows all of them.
	UnreadFrom int `json:"unread_from,omitempty"`
}

// changing is held from the check of a file until the file is replaced or deleted,
// so that of two agents that read the same contents only one can change them.
var changing sync.Mutex

// LastSeen returns what the agent knows of a file.
func (w *Workspace) LastSeen(path string) (seen Seen, known bool) {
	seen, known = w.seen[path]
	return seen, known
}

// Remember notes what the agent knows of a file. A conversation that is replayed restores it this way.
func (w *Workspace) Remember(seen Seen) {
	if w.seen == nil {
		w.seen = map[string]Seen{}
	}
	w.seen[seen.Path] = seen
}

// RememberIfUnchanged notes that a file was read whole, if it still has the text that was read.
func (w *Workspace) RememberIfUnchanged(name, text string) {
	location, err := w.Locate(name)
	if err != nil || location.RequireRegular() != nil {
		return
	}
	digest, err := w.digestOnDisk(location) // first, so that a change after it fails the check of the write
	if err != nil {
		return
	}
	if now, err := api.ReadFile(location.Path()); err == nil && now == text {
		w.Remember(Seen{Path: location.Path(), Digest: digest})
	}
}

// rememberLines notes that the agent read from line first up to line next, or to the end if next is 0.
func (w *Workspace) rememberLines(path, digest string, first, next int) {
	seen := w.seen[path]
	if seen.Digest != digest {
		seen = Seen{Path: path, Digest: digest, UnreadFrom: 1}
	}
	leavesNoGap := seen.UnreadFrom != 0 && first <= seen.UnreadFrom
	if leavesNoGap && (next == 0 || next > seen.UnreadFrom) {
		seen.UnreadFrom = next
	}
	w.Remember(seen)
}

func (w *Workspace) digest(contents []byte) string {
	sum := sha256.Sum256(contents)
	return w.keyed(sum[:])
}

// keyed makes a digest useless for guessing at a file, since the run's log keeps it after a redaction.
func (w *Workspace) keyed(sum []byte) string {
	return w.KeyedDigest(append([]byte("file contents "), sum...))
}

// DigestOf returns the real path of a file, and the digest that Seen would have for it now.
func (w *Workspace) DigestOf(name string) (path, digest string, _ error) {
	location, err := w.Locate(name)
	if err != nil {
		return "", "", err
	}
	digest, err = w.digestOnDisk(location)
	return location.Path(), digest, err
}

// digestOnDisk returns the digest of a file of any size, or nothing if there is no such file.
func (w *Workspace) digestOnDisk(location workspace.Location) (string, error) {
	file, err := location.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return w.keyed(hash.Sum(nil)), nil
}

// checkUnchanged refuses a file that is not as the agent last read or wrote it.
func (w *Workspace) checkUnchanged(location workspace.Location) error {
	digest, err := w.digestOnDisk(location)
	seen, known := w.seen[location.Path()]
	switch {
	case err != nil:
		return err
	case digest == seen.Digest, !known && w.Outputs != nil:
		return nil
	case !known:
		return fmt.Errorf("nothing was done: %s exists and you have not read it; read it and call again", location.Inside)
	}
	return changedError(location)
}

// checkReadWhole also refuses an agent a file of which it has read only a part.
func (w *Workspace) checkReadWhole(location workspace.Location) error {
	if err := w.checkUnchanged(location); err != nil {
		return err
	}
	if line := w.seen[location.Path()].UnreadFrom; line != 0 && w.Outputs == nil {
		return fmt.Errorf("nothing was done: you have not read all of %s; "+
			"read on with offset %d, or use search_replace", location.Inside, line)
	}
	return nil
}

func changedError(location workspace.Location) error {
	return fmt.Errorf("nothing was done: %s has changed since you last read or wrote it; "+
		"read it again, keep the change, and call again", location.Inside)
}
