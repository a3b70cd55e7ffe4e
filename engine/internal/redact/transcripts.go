package redact

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/internal/redact/hostfile"
	"mimir/engine/op"
	"mimir/store"
)

// This file takes a redaction to the files that coding agents keep: their transcripts, their histories of prompts,
// and the copies with which they undo their edits.

// agentFile is one such file.
type agentFile struct {
	store.AgentFile
	agent        host.Recording
	isTranscript bool
	// isGitStore says that it is a folder of git's objects, which can be searched and not rewritten.
	isGitStore bool
}

func filesIn(folders ...store.AgentFolder) (files []agentFile) {
	for _, folder := range folders {
		agent, isKnown := all.Named[host.Recording](folder.Agent)
		if !isKnown {
			continue
		}
		transcripts := host.FilesIn(folder.Path, agent.TranscriptPatterns())
		for i, path := range append(transcripts, host.FilesIn(folder.Path, agent.CopyPatterns())...) {
			stored := store.AgentFile{Agent: folder.Agent, Folder: folder.Path, Path: path}
			files = append(files, agentFile{AgentFile: stored, agent: agent, isTranscript: i < len(transcripts)})
		}
		files = append(files, gitStoresIn(folder)...)
	}
	return files
}

func gitStoresIn(folder store.AgentFolder) (stores []agentFile) {
	agent, keepsStores := all.Named[host.Snapshotting](folder.Agent)
	if !keepsStores {
		return nil
	}
	for _, head := range host.FilesIn(folder.Path, agent.GitStorePatterns()) {
		stored := store.AgentFile{Agent: folder.Agent, Folder: folder.Path, Path: filepath.Dir(head)}
		stores = append(stores, agentFile{AgentFile: stored, agent: agent, isGitStore: true})
	}
	return stores
}

// agentFiles lists the files that the operator has agreed to have read: those that are followed, and if the request
// asks for them, those of the caller's agents. It also reports whether that leaves any out.
func (r *Redactor) agentFiles(ctx context.Context, from op.Origin, isAsked bool) (_ []agentFile, areAll bool, _ error) {
	folders, named, err := r.History.Folders(ctx, from)
	named = slices.DeleteFunc(named, func(folder store.AgentFolder) bool { return slices.Contains(folders, folder) })
	if isAsked {
		return filesIn(append(folders, named...)...), true, err
	}
	return filesIn(folders...), len(filesIn(named...)) == 0, err
}

// redactAgentFiles lists the agents' files that hold the texts. If the request is confirmed, it rewrites the chosen
// ones.
func (r *Redactor) redactAgentFiles(
	ctx context.Context, from op.Origin, in api.Redaction, set *targetSet,
) (report api.AgentCopies, _ error) {
	files, areAll, err := r.agentFiles(ctx, from, in.Transcripts || len(in.Files) > 0)
	report = api.AgentCopies{Transcripts: []api.AgentCopy{}, HasUnsearched: !areAll}
	if err != nil || len(files) == 0 || set.texts.count == 0 {
		return report, err
	}
	resume, err := r.History.Pause(ctx)
	if err != nil {
		return report, err
	}
	defer resume()

	target := set.texts.inFiles()
	users := newUserFinder(r.Store)
	for _, found := range searchFiles(ctx, files, target) {
		listed := found.describe(ctx, users, target)
		if in.Confirm && found.CanBeErased && (in.Transcripts || slices.Contains(in.Files, set.eraseTexts(found.Path))) {
			if listed, err = r.rewriteOrDefer(ctx, found, listed, set); err != nil {
				return report, err
			}
		}
		listed.Path = set.eraseTexts(listed.Path)
		listed.Problem = set.eraseTexts(listed.Problem)
		for i := range listed.Sessions {
			listed.Sessions[i].Title = set.eraseTexts(listed.Sessions[i].Title)
		}
		report.Transcripts = append(report.Transcripts, listed)
	}
	return report, context.Cause(ctx)
}

// holder is a file that holds a target, or that could not be read.
type holder struct {
	agentFile
	hostfile.Finding
	err error
}

func searchFile(ctx context.Context, file agentFile, target hostfile.Target) holder {
	found := holder{agentFile: file}
	if file.isGitStore {
		found.IsInStructure, found.err = hostfile.IsInGitStore(ctx, file.Path, target)
	} else {
		found.Finding, found.err = hostfile.Search(ctx, file.Path, target)
	}
	if errors.Is(found.err, fs.ErrNotExist) { // its agent has just deleted it
		found.err = nil
	}
	return found
}

func searchFiles(ctx context.Context, files []agentFile, target hostfile.Target) []holder {
	const maxSearches = 4
	holders := make([]holder, len(files))
	var searches errgroup.Group
	searches.SetLimit(min(runtime.GOMAXPROCS(0), maxSearches))
	for i, file := range files {
		searches.Go(func() error {
			holders[i] = searchFile(ctx, file, target)
			return nil
		})
	}
	_ = searches.Wait() // each holder has its own error
	return slices.DeleteFunc(holders, func(h holder) bool { return h.Finding == hostfile.Finding{} && h.err == nil })
}

const (
	inStructure = "the text is also in a part that the agent needs, such as a folder's name, and stays there"
	inGitStore  = "it is a git store, which cannot be rewritten, so the text survives there until you delete " +
		"that folder. The agent then cannot undo its earlier edits"
)

func (h holder) describe(ctx context.Context, users *userFinder, target hostfile.Target) api.AgentCopy {
	listed := api.AgentCopy{Agent: h.Agent, Path: h.Path, State: api.FileHolds}
	if h.err != nil {
		listed.Problem = "it cannot be read: " + h.err.Error()
		return listed
	}
	if h.isGitStore {
		listed.Problem = inGitStore
		return listed
	}
	if h.IsInStructure {
		listed.Problem = inStructure
	}
	sightings := sightingsIn(ctx, h.agentFile, target)
	for _, seen := range sightings {
		listed.Sessions = append(listed.Sessions, seen.Sighting)
	}
	listed.IsInUse = len(users.of(ctx, h.agentFile, sightings)) > 0
	return listed
}

// rewriteOrDefer rewrites a file, or has that done once it is no longer in use. Only a failure of the store is an
// error.
func (r *Redactor) rewriteOrDefer(
	ctx context.Context, found holder, listed api.AgentCopy, set *targetSet,
) (api.AgentCopy, error) {
	err := hostfile.ErrBusy
	if !listed.IsInUse {
		err = rewriteAndCheck(ctx, found.agentFile, set.texts.inFiles())
	}
	switch {
	case errors.Is(err, hostfile.ErrBusy):
		listed.State = api.FileWaits
		return listed, r.rewriteLater(ctx, found.AgentFile, set.texts.digests)
	case err != nil:
		listed.Problem = err.Error()
	default:
		listed.State = api.FileRewritten
	}
	return listed, nil
}

func rewriteAndCheck(ctx context.Context, file agentFile, target hostfile.Target) error {
	if err := hostfile.Rewrite(ctx, file.Path, target); err != nil {
		return err
	}
	after := searchFile(ctx, file, target)
	if after.CanBeErased {
		return errors.New("it still holds the text, perhaps among the agent's own logins, which Mimir leaves alone")
	}
	return after.err
}

// scanAgentFiles scans the agents' files, and reports whether it left out any that are not followed.
func (r *Redactor) scanAgentFiles(ctx context.Context, from op.Origin, isAsked bool, s *secretScan) (bool, error) {
	files, areAll, err := r.agentFiles(ctx, from, isAsked)
	if err != nil || len(files) == 0 {
		return !areAll, err
	}
	resume, err := r.History.Pause(ctx)
	if err != nil {
		return !areAll, err
	}
	defer resume()
	s.isInAgentFiles = true
	for _, file := range files {
		if file.isGitStore { // it has whole projects, and nothing that is found there could be erased
			continue
		}
		scan := func(text string) { s.scanText(file.agent.Title()+"'s file", file.Path, unescapeTwice(text)) }
		if err := hostfile.Texts(ctx, file.Path, scan); err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.unreadable = append(s.unreadable, file.Path+": "+err.Error())
		}
	}
	return !areAll, context.Cause(ctx)
}

// unescapeTwice also reads the arguments of a call, which some agents keep as JSON inside a string.
func unescapeTwice(text string) string { return unescape.Replace(unescape.Replace(text)) }
