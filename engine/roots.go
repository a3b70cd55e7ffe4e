package engine

import (
	"os"
	"path/filepath"

	"mimir/engine/internal/workspace"
)

// readFile returns the text of a file under the roots, for a caller who works in folder.
func (e *Engine) readFile(folder, name string) (string, error) {
	place, err := e.rootsFor(folder).Locate(name)
	if err != nil {
		return "", err
	}
	return place.PublicText(e.crew.Secrets) // an agent may ask the operator for a secret, and a node cannot
}

// rootsFor returns the configured roots, after the caller's folder unless that is too wide.
func (e *Engine) rootsFor(folder string) workspace.Roots {
	home, _ := os.UserHomeDir() // with no home, only / is too wide
	roots := workspace.Roots{Private: e.ownFolders()}
	if own := resolved(folder); filepath.IsAbs(folder) && own != resolved(home) && own != filepath.Dir(own) {
		roots.Open = append(roots.Open, own)
	}
	for _, root := range e.config.Roots {
		roots.Open = append(roots.Open, resolved(root))
	}
	return roots
}

// resolved follows the links in as much of an absolute path as exists.
func resolved(path string) string {
	if filepath.IsAbs(path) {
		path, _ = workspace.Resolve(path)
	}
	return path
}

// ownFolders returns those that are never read for anybody.
func (e *Engine) ownFolders() []string {
	return []string{resolved(e.config.DataDir), resolved(e.config.ConfigDir)}
}
