// Package spool keeps the events of agents' hooks in files while the store cannot take them, so that no agent
// waits and no prompt is lost. Any process may put an event; the owner of the data folder drains them.
package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

const suffix = ".json"

// Spool is a folder of waiting events, with a file for each event.
type Spool struct{ folder string }

// In returns the spool of a data folder.
func In(dataDir string) Spool { return Spool{folder: filepath.Join(dataDir, "spool")} }

// Event is an agent's event as it may be stored, with the folder and the project that it came from.
type Event struct {
	api.AgentEvent
	Folder  string `json:"folder"`
	Project string `json:"project,omitempty"`
	// CallDigest stands for the input of a tool's call, in a result or an answer.
	CallDigest []byte `json:"call_digest,omitempty"`
}

// Put returns once an event is on disk.
func (s Spool) Put(e Event) error {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	// The time is padded, so that the names sort oldest first.
	name := fmt.Sprintf("%020d-%d%s", time.Now().UnixNano(), os.Getpid(), suffix)
	return renameio.WriteFile(filepath.Join(s.folder, name), jsonval.Encode(e), 0o600, renameio.WithTempDir(s.folder))
}

// IsEmpty reports that no event waits.
func (s Spool) IsEmpty() bool {
	files, _ := os.ReadDir(s.folder) // Drain reports any fault
	return len(files) == 0
}

// Drain calls handle with each event, oldest first, and then removes the event. It stops at the first error.
func (s Spool) Drain(handle func(Event) error) error {
	files, err := os.ReadDir(s.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := s.drainFile(file, handle); err != nil {
			return err
		}
	}
	return nil
}

// removeIfAbandoned removes a temporary file whose writer must have been killed. A recent one is still being written.
func removeIfAbandoned(file fs.DirEntry, path string) error {
	if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
		return os.Remove(path)
	}
	return nil
}

func (s Spool) drainFile(file fs.DirEntry, handle func(Event) error) error {
	path := filepath.Join(s.folder, file.Name())
	isTemporary := strings.HasPrefix(file.Name(), ".") || !strings.HasSuffix(file.Name(), suffix)
	if isTemporary {
		return removeIfAbandoned(file, path)
	}

	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var e Event
	if json.Unmarshal(text, &e) == nil { // a file that holds no event is only removed
		if err := handle(e); err != nil {
			return err
		}
	}
	return os.Remove(path)
}
