package files

import (
	"context"

	"mimir/engine/internal/workspace"
)

// Outputs remembers what graphs and scripts have written, so that they can replace that without reading it. An id
// stands for a path with its contents.
type Outputs interface {
	Has(id string) bool
	Add(ctx context.Context, id string) error
}

func (w *Workspace) outputID(location workspace.Location, digest string) string {
	return w.KeyedDigest([]byte("output " + digest + " " + location.Path()))
}

// isExpendable reports that a file with this digest has nothing of the user's. What a worktree has is only a copy.
func (w *Workspace) isExpendable(location workspace.Location, digest string) bool {
	isEmpty := digest == "" || digest == w.digest(nil)
	isCopy := w.Worktree != "" && workspace.Within(w.Worktree, location.Path())
	return isEmpty || isCopy || w.Outputs.Has(w.outputID(location, digest))
}

func (w *Workspace) hasReadWhole(location workspace.Location) bool {
	seen, known := w.seen[location.Path()]
	return known && seen.UnreadFrom == 0
}

// unreadContents returns the digest of a file that a graph or a script would destroy without having read or written
// it, or else nothing. An agent is refused such a call, and so has none.
func (w *Workspace) unreadContents(location workspace.Location) string {
	if w.Outputs == nil || w.hasReadWhole(location) {
		return ""
	}
	digest, _ := w.digestOnDisk(location) // the check meets the same fault
	if w.isExpendable(location, digest) {
		return ""
	}
	return digest
}

// checkLoss refuses to destroy contents that were neither read nor written, other than those that the gate knows of.
func (w *Workspace) checkLoss(location workspace.Location, knownToGate string) error {
	if unread := w.unreadContents(location); unread != "" && unread != knownToGate {
		return changedError(location)
	}
	return nil
}

// noteOutput remembers contents that are about to be written, unless they may keep some of the user's. isWhole says
// that they replace all of the file.
func (w *Workspace) noteOutput(ctx context.Context, location workspace.Location, contents string, isWhole bool) error {
	if w.Outputs == nil {
		return nil
	}
	before, err := w.digestOnDisk(location)
	if err != nil {
		return err
	}
	after := w.digest([]byte(contents))
	_, wasSeen := w.seen[location.Path()]
	mayKeepSome := wasSeen || !isWhole || after == before
	if mayKeepSome && !w.isExpendable(location, before) {
		return nil
	}
	return w.Outputs.Add(ctx, w.outputID(location, after))
}
