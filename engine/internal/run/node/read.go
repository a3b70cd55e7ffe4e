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

// lookUp reads a key, or failing that, a dotted path into the value of one.
func lookUp(s *run.Step, path string) (value any, present bool) {
	_, _, value, present = jsonval.Locate(path, s.Get)
	return value, present
}

// readIfWritten is lookUp for a key that may be absent. If its value exists and lacks the member, the step fails.
func readIfWritten(s *run.Step, path string) (value any, present bool) {
	if value, present = lookUp(s, path); present {
		return value, true
	}
	for holder := range graph.Prefixes(path) {
		whole, exists := lookUp(s, holder)
		if !exists {
			continue
		}
		if s.DryRun() {
			return standIn, true
		}
		member, _, _ := strings.Cut(path[len(holder)+1:], ".")
		s.Fail(op.Errorf(api.CodeNodeFailed, "%q cannot be read: %s is %s with no member %q%s",
			path, holder, jsonval.Describe(whole), member, jsonval.SuggestMember(member, whole)))
		break
	}
	return nil, false
}

// read is lookUp for a value that the node needs. Only a key that is not written yet, in a first turn or by a branch
// that was skipped, may be absent. Any other absence fails the step.
func read(s *run.Step, path string) (value any, present bool) {
	if value, present = readIfWritten(s, path); present || s.Err() != nil {
		return value, present
	}
	if s.DryRun() && s.IsNested() { // whose input is a stand-in itself
		return standIn, true
	}
	if !s.MayHave(path) {
		s.Fail(op.Errorf(api.CodeNodeFailed, "%q cannot be read: no node writes it, and the input does not have it; "+
			`if it is text in braces, write it as \{%[1]s}`, path))
	}
	return nil, false
}

// filler fills the placeholders of one node from the state.
type filler struct {
	step     *run.Step
	inputKey string
	// tooLarge is the error for a text that would pass the limit.
	tooLarge error
}

func promptFiller(s *run.Step, inputKey string) filler {
	return filler{step: s, inputKey: inputKey, tooLarge: op.Errorf(op.CodeTooLarge, "the prompt would pass the limit of 4 MiB")}
}

// render fills a prompt from the state, with {input} standing for inputKey.
func render(s *run.Step, prompt, inputKey string) string {
	return promptFiller(s, inputKey).fill(prompt)
}

// value returns what a piece stands for. If that is not written yet, it is absent.
func (f filler) value(piece graph.Piece) (value any, present bool) {
	if piece.Name == "" {
		return piece.Text, true
	}
	key := graph.KeyOf(piece.Name, f.inputKey)
	if key != piece.Name && piece.Name != graph.InputName { // {input.x} may also be a path into a key named input
		if value, present = lookUp(f.step, piece.Name); present {
			return value, true
		}
	}
	if _, present = lookUp(f.step, key); !present && !piece.IsPlaceholder && !f.step.MayHave(key) {
		return piece.Text, true
	}
	value, present = read(f.step, key)
	noInput := key == graph.InputKey && value == nil && !f.step.IsNested() && f.step.Request().Input.Any == nil
	return value, present && !noInput
}

// fill makes one pass, so that braces in the values stay text. It measures the result before it makes it.
func (f filler) fill(template string) string {
	var values []any
	bytes := 0
	for piece := range graph.Pieces(template) {
		value, present := f.value(piece)
		if !present {
			continue
		}
		values = append(values, value)
		if text, isText := value.(string); isText {
			bytes += len(text)
		} else {
			bytes += jsonval.Measure(value, jsonval.MaxBytes).Bytes
		}
		if bytes > jsonval.MaxBytes {
			f.step.Fail(f.tooLarge)
			break
		}
	}
	if f.step.Err() == nil {
		f.step.Fail(f.step.Reserve(bytes))
	}
	if f.step.Err() != nil {
		return ""
	}
	var filled strings.Builder
	filled.Grow(bytes)
	for _, value := range values {
		filled.WriteString(jsonval.Text(value))
	}
	return filled.String()
}

// expand fills the placeholders in every string of a value. A string that is
// one placeholder and no more becomes that value, whatever its type.
func (f filler) expand(value any) any {
	switch value := value.(type) {
	case string:
		for piece := range graph.Pieces(value) {
			if piece.Name != "" && piece.Text == value {
				whole, _ := f.value(piece)
				return whole
			}
			break
		}
		return f.fill(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = f.expand(item)
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(value))
		for name, member := range value {
			members[name] = f.expand(member)
		}
		return members
	}
	return value
}
