package node

import (
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// standIn takes the place, in a dry run, of a member that a real reply would have had.
const standIn = "[dry run] a stand-in"

// lookUp reads a key, or failing that, a dotted path into a key's value.
func lookUp(s *run.Step, path string) (value any, present bool) {
	_, _, value, present = jsonval.Locate(path, s.Get)
	return value, present
}

// readIfWritten is lookUp for a key that may be absent. The step fails if a path starts with a key that exists, and
// that key's value lacks the member.
func readIfWritten(s *run.Step, path string) (value any, present bool) {
	value, present = lookUp(s, path)
	if present {
		return value, true
	}
	for prefix := range graph.Prefixes(path) {
		whole, exists := lookUp(s, prefix)
		if !exists {
			continue
		}
		if s.DryRun() {
			return standIn, true
		}
		member, _, _ := strings.Cut(path[len(prefix)+1:], ".")
		s.Fail(op.Errorf(api.CodeNodeFailed, "%q cannot be read: %s is %s with no member %q%s",
			path, prefix, jsonval.Describe(whole), member, jsonval.SuggestMember(member, whole)))
		break
	}
	return nil, false
}

// read is lookUp for a value that the node needs. Only a key that is not written yet, in a first turn or by a branch
// that was skipped, may be absent. Any other absence fails the step.
func read(s *run.Step, path string) (value any, present bool) {
	value, present = readIfWritten(s, path)
	if present || s.Err() != nil {
		return value, present
	}
	if s.DryRun() && s.IsNested() { // a nested graph's input is itself a stand-in
		return standIn, true
	}
	if !s.MayHave(path) {
		s.Fail(op.Errorf(api.CodeNodeFailed, "%q cannot be read: no node writes it, and the input does not have it; "+
			`if it is text in braces, write it as \{%[1]s}`, path))
	}
	return nil, false
}
