package redact

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/transcript"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/redact/hostfile"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/store"
)

// sighting is a session in a transcript, with what tells whether it saw a text and whether it still runs.
type sighting struct {
	api.Sighting
	folder     string
	lastActive time.Time
	hasSeen    bool
	// allModels also has those that it used before it saw the text.
	allModels []string
}

// sightingsIn returns the sessions of a transcript that saw a target. If no entry has it, as when it is only in a
// model's reasoning, that is the transcript's one session.
func sightingsIn(ctx context.Context, file agentFile, target hostfile.Target) (seen []sighting) {
	if !file.isTranscript {
		return nil
	}
	var sessions []*sighting
	byID := map[string]*sighting{}
	// A transcript that cannot be read is still listed and rewritten, only without its sessions.
	_ = file.agent.ReadTranscript(ctx, file.Path, &transcript.Cursor{}, func(entry transcript.Entry) error {
		if byID[entry.Session] == nil {
			byID[entry.Session] = &sighting{Sighting: api.Sighting{Session: entry.Session}, folder: entry.Folder}
			sessions = append(sessions, byID[entry.Session])
		}
		byID[entry.Session].add(entry, target)
		return nil
	})

	for _, s := range sessions {
		if !s.hasSeen && len(sessions) == 1 {
			s.hasSeen = true
			s.Models = s.allModels
		}
		if s.hasSeen {
			seen = append(seen, *s)
		}
	}
	return seen
}

func (s *sighting) add(entry transcript.Entry, target hostfile.Target) {
	const titleBytes = 100
	if entry.At.After(s.lastActive) {
		s.lastActive = entry.At
	}
	s.hasSeen = s.hasSeen || target.Find(entry.Text) != nil || target.Find(string(jsonval.Encode(entry.Input))) != nil
	if entry.Kind == api.EventPrompt && s.Title == "" && !entry.Subagent {
		erased := secret.Erase(entry.Text, target.Find(entry.Text)) // before it is cut, perhaps through the text
		s.Title = search.Line(secret.Mask(memory.TypedText(secret.WithoutPrivate(erased)), secret.Mark), titleBytes)
	}
	if entry.Usage == nil || entry.Usage.Model == "" || entry.Usage.IsTotal {
		return
	}
	if !slices.Contains(s.allModels, entry.Usage.Model) {
		s.allModels = append(s.allModels, entry.Usage.Model)
	}
	if s.hasSeen && !slices.Contains(s.Models, entry.Usage.Model) {
		s.Models = append(s.Models, entry.Usage.Model)
	}
}

// user is a process because of which a file cannot be replaced yet.
type user struct {
	pid   int
	start string
	// opened is the file, if it is by having that open that the process uses it.
	opened string
}

func (u user) isThere() bool {
	return proc.IsRunning(u.pid, u.start) && (u.opened == "" || slices.Contains(proc.FilesOpenIn(u.pid), u.opened))
}

// userFinder finds the users of files. It looks at each agent's processes once.
type userFinder struct {
	store     *store.Store
	processes map[string][]host.Process // by agent
}

func newUserFinder(s *store.Store) *userFinder {
	return &userFinder{store: s, processes: map[string][]host.Process{}}
}

func (f *userFinder) processesOf(agent host.Recording) []host.Process {
	if _, hasLooked := f.processes[agent.Name()]; !hasLooked {
		f.processes[agent.Name()] = host.ProcessesOf(agent)
	}
	return f.processes[agent.Name()]
}

// of returns the agent's processes that have a file open, or that run one of the sessions in it. SQLite lets several
// processes change a database, so having one open does not count.
func (f *userFinder) of(ctx context.Context, file agentFile, sessions []sighting) (users []user) {
	for _, s := range sessions {
		users = append(users, f.ofSession(ctx, file.agent, s)...)
	}
	if hostfile.IsDatabase(file.Path) {
		return users
	}
	path, _ := filepath.EvalSymlinks(file.Path) // nobody has a file open that has gone
	for _, process := range f.processesOf(file.agent) {
		if opener := (user{pid: process.PID, start: process.Start, opened: path}); path != "" && opener.isThere() {
			users = append(users, opener)
		}
	}
	return users
}

// ofSession returns the process that a session's hooks reported, or else each that may have the session.
func (f *userFinder) ofSession(ctx context.Context, agent host.Recording, s sighting) (users []user) {
	stored, _ := f.store.Session(ctx, s.Session) // it need not have been imported
	hasEnded := stored.Activity == api.ActivityEnded
	if reported := (user{pid: stored.PID, start: stored.ProcessStart}); !hasEnded && reported.isThere() {
		return []user{reported}
	}
	isKnownToBeOver := hasEnded && !s.lastActive.After(stored.ChangedAt)
	for _, process := range f.processesOf(agent) {
		resumesIt := slices.ContainsFunc(process.Command, func(word string) bool { return strings.Contains(word, s.Session) })
		if resumesIt || !isKnownToBeOver && process.MayHave(s.folder, s.lastActive) {
			users = append(users, user{pid: process.PID, start: process.Start})
		}
	}
	return users
}
