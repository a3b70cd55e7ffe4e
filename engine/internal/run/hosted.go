package run

import (
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

// This file has what a step needs whose work another program does, in long turns of its own.

// HostProcess says that the attempt has such a program, or a script that waits for the operator, running until release
// is called. The attempt then keeps its slot and its lanes while it waits for the operator, so max_parallelism bounds
// those programs. A hold interrupts the attempt at once.
func (s *Step) HostProcess() (release func()) {
	set := func(hasProcess bool) {
		s.run.mu.Lock()
		defer s.run.mu.Unlock()
		s.hasProcess = hasProcess
		s.run.reconcile()
	}
	set(true)
	return func() { set(false) }
}

// Spend charges what the current turn has used so far, so that a budget can end the run in the middle of it.
func (s *Step) Spend(ctx context.Context, soFar api.Usage) error {
	return s.updateRun(ctx, func(r *run) {
		p := s.currentPart()
		s.usage = soFar
		r.log(entry{kind: entrySpend, step: s.Path(), facts: facts{Key: p.begin.Key, Usage: less(soFar, p.spent)}})
	})
}

// less returns a usage without the tokens and the cost of another.
func less(usage, other api.Usage) api.Usage {
	usage.PromptTokens -= other.PromptTokens
	usage.CompletionTokens -= other.CompletionTokens
	usage.Cost -= other.Cost
	return usage
}

// plus returns a usage with the tokens and the cost of another added.
func plus(usage, other api.Usage) api.Usage {
	usage.PromptTokens += other.PromptTokens
	usage.CompletionTokens += other.CompletionTokens
	usage.Cost += other.Cost
	return usage
}

// EarlierSession returns the host and the session of the latest step of a node that this step follows, if it had one. A
// step that a fork reused has none, since its session went on in the other run.
func (s *Step) EarlierSession(node string) (host, session string) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	path := s.PathOfNode(node)
	for _, earlier := range slices.Backward(s.run.finished) {
		isOfNode := earlier.flow.path(earlier.vertex, 1) == path
		if isOfNode && !earlier.reused && earlier.precedes(s.step) {
			return earlier.usage.Host, earlier.usage.Session
		}
	}
	return "", ""
}

// RejectionNote returns the operator's note, if the rejection at a gate led straight to this step.
func (s *Step) RejectionNote() string {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	for _, earlier := range slices.Backward(s.step.flow.steps) {
		if earlier.depth != s.step.depth-1 || !earlier.rejected() || !earlier.precedes(s.step) {
			continue
		}
		if gate := earlier.vertex.Config.(*graph.Gate); gate.OnReject == s.Node().ID {
			note, _ := earlier.get(gate.NoteKey)
			return jsonval.Text(note)
		}
	}
	return ""
}

// CostOfSession returns what the run has been charged for the turns in a host's session.
func (s *Step) CostOfSession(session string) (cost float64) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	for _, call := range s.run.invocations {
		if call.Session == session {
			cost += call.Cost
		}
	}
	return cost
}
