package run

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
)

// The log records a run's files as commits: once for what its worktrees start from, and for each step what it began
// with and what it left. Package changes makes those commits, and decides what follows from them.

// Pick is the operator's choice among worktrees. Its JSON is a stored format.
type Pick struct {
	Worktree string   `json:"worktree"`
	Others   []string `json:"others"`
}

// FileStep is a step that worked on files, or a gate at which a worktree was picked.
type FileStep struct {
	// Node is the path of its node's first step.
	Path, Node string
	Type       graph.NodeType
	Status     api.StepStatus
	// Failure says why it failed.
	Failure string
	api.StepFiles
	// BeganAt and LeftAt are where the log has its files. LeftAt is zero until it has left them.
	BeganAt, LeftAt int
	Pick            *Pick
	Usage           api.Usage
	// WorkedMS is the time of its attempts, less its waits for permissions.
	WorkedMS int64
}

// Files is all that a run's log says of files.
type Files struct {
	Run api.Run
	// Folder is where the run was started.
	Folder string
	// Base is the commit that its worktrees start from. It is empty until there is one.
	Base string
	// IsRestored says that the run is a fork, and the checkout no longer has the files of the moment that it began at.
	IsRestored bool
	// LacksPick says that the graph has a gate at which a worktree is picked, and none has been.
	LacksPick bool
	// Steps are in the order in which they began on their files.
	Steps []FileStep
}

func (h *history) applyFiles(s *step, e entry) {
	if s.files == nil && s.pick == nil {
		h.fileSteps = append(h.fileSteps, s)
		s.filesBeganAt = h.length + 1
	}
	if e.Files != nil && e.Files.After != "" {
		s.filesLeftAt = h.length + 1
	}
	s.files = e.Files
	s.pick = e.Pick
}

func (s *step) fileStep() FileStep {
	described := FileStep{
		Path: s.path, Node: s.flow.path(s.vertex, 1), Type: s.vertex.Type, Status: s.status, Pick: s.pick, Usage: s.usage,
		BeganAt: s.filesBeganAt, LeftAt: s.filesLeftAt,
	}
	if s.files != nil {
		described.StepFiles = *s.files
	}
	if s.status == api.StepFailed {
		described.Failure = s.failure.Message
	}
	for _, attempt := range s.attempts {
		described.WorkedMS += attempt.ToMS - attempt.FromMS
	}
	for _, p := range s.parts {
		if p.begin.Part == api.PartPermission && !p.isOpen() {
			described.WorkedMS -= p.end.ClockMS - p.begin.ClockMS
		}
	}
	described.WorkedMS = max(described.WorkedMS, 0)
	return described
}

func (r *run) files(isWanted func(*step) bool) Files {
	files := Files{Run: r.summary(), Folder: r.request.Folder, Base: r.base, IsRestored: r.isRestored}
	for v := range r.root.plan.AllVertices() {
		if gate, isGate := v.Config.(*graph.Gate); isGate && gate.Pick {
			files.LacksPick = !slices.ContainsFunc(r.fileSteps, func(s *step) bool { return s.pick != nil })
			break
		}
	}
	for _, s := range r.fileSteps {
		if isWanted(s) {
			files.Steps = append(files.Steps, s.fileStep())
		}
	}
	return files
}

// Files returns all that a run's log says of files.
func (m *Manager) Files(ctx context.Context, id string) (Files, error) {
	return inspect(ctx, m, id, func(r *run) (Files, error) { return r.files(everything), nil })
}

// Files returns what the log says of the files of all steps.
func (s *Step) Files() Files {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.files(everything)
}

// EarlierFiles is Files for only the steps that this one follows.
func (s *Step) EarlierFiles() Files {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.files(func(other *step) bool { return other.precedes(s.step) })
}

// precedes reports whether another step follows this one. Each may be in a subgraph or in an item of a map.
func (s *step) precedes(other *step) bool {
	for ours := s; ours != nil; ours = ours.flow.parent {
		for theirs := other; theirs != nil; theirs = theirs.flow.parent {
			if ours.flow == theirs.flow {
				return ours != theirs && ours.unit.precedes(theirs.unit)
			}
		}
	}
	return false
}

// OwnFiles returns what the log has of this step's files. Before is empty if it has nothing.
func (s *Step) OwnFiles() api.StepFiles {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.step.fileStep().StepFiles
}

// LogBase logs the commit that the run's worktrees start from, and returns once that is on disk.
func (s *Step) LogBase(ctx context.Context, commit string) error {
	return s.logAndSync(ctx, entry{kind: entryBase, facts: facts{Files: &api.StepFiles{Before: commit}}})
}

// LogFiles logs the files that the step began with, and those that it left. It returns once that is on disk.
func (s *Step) LogFiles(ctx context.Context, files api.StepFiles) error {
	return s.logAndSync(ctx, entry{kind: entryFiles, step: s.Path(), facts: facts{Files: &files}})
}

// LogPick logs which worktree the operator picked at this gate.
func (s *Step) LogPick(ctx context.Context, pick Pick) error {
	return s.logAndSync(ctx, entry{kind: entryFiles, step: s.Path(), facts: facts{Pick: &pick}})
}

func (s *Step) logAndSync(ctx context.Context, e entry) error {
	if err := s.updateRun(ctx, func(r *run) { r.log(e) }); err != nil {
		return err
	}
	return s.run.sync(ctx)
}

// NodeNamed returns a node of the step's graph. For the node of a map, that graph is the one around the map.
func (s *Step) NodeNamed(id string) *graph.Vertex {
	if f := s.step.flow; f.inline {
		return f.outer().plan.Vertex(id)
	}
	return s.Plan().Vertex(id)
}

// PathOfNode returns the path of the first step of such a node. To the node of a map, a map stands for its item with
// the same index.
func (s *Step) PathOfNode(id string) string {
	f := s.step.flow
	named := s.NodeNamed(id)
	switch {
	case !f.inline:
		return f.path(named, 1)
	case named.Type == graph.TypeMap:
		return f.outer().path(named, 1) + f.name[strings.LastIndex(f.name, "["):]
	}
	return f.outer().path(named, 1)
}

// Trees returns the files of each step, for a receipt.
func (f Files) Trees() []api.StepTree {
	trees := []api.StepTree{}
	for _, step := range slices.DeleteFunc(slices.Clone(f.Steps), func(s FileStep) bool { return s.Pick != nil }) {
		trees = append(trees, api.StepTree{Step: step.Path, StepFiles: step.StepFiles})
	}
	return trees
}

// NoteChanges sets the state of a run's changes in memory, once the store has it.
func (m *Manager) NoteChanges(id string, state api.ChangesState) {
	if r := m.inMemory(id); r != nil {
		r.mu.Lock()
		r.record.Changes = state
		r.notify()
		r.mu.Unlock()
	}
}

// logBaseOfFork gives a fork the commit that its worktrees start from. Its steps leave the checkout alone if that no
// longer has the files that they would expect: because a step that is forked away changed them, or because the operator
// undid what a reused step did. A retry goes on from what the failed step left.
func (r *run) logBaseOfFork(fork *run, isRetry bool) {
	base := r.base
	isRestored := r.isRestored
	for _, s := range r.fileSteps {
		if s.files == nil || s.files.Worktree != "" || s.files.After == s.files.Before {
			continue
		}
		base = cmp.Or(base, s.files.Before)
		inFork := fork.steps[s.path]
		isReused := inFork != nil && inFork.files != nil
		isRestored = isRestored || isReused && r.record.Changes == api.ChangesNone || !isReused && !isRetry
	}
	// A retry that reuses no work starts from the checkout as it is now, where the cause of the failure may be fixed.
	if isRestored || r.base != "" && (!isRetry || len(fork.fileSteps) > 0) {
		fork.log(entry{kind: entryBase, facts: facts{Files: &api.StepFiles{Before: base}, Restored: isRestored}})
	}
}
