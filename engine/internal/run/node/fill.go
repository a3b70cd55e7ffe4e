package node

import (
	"strings"

	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// filler fills the placeholders of one node from the state.
type filler struct {
	step     *run.Step
	inputKey string
	// tooLarge is the error for a text that would pass the limit.
	tooLarge error
}

// render fills a prompt from the state, with {input} standing for inputKey.
func render(s *run.Step, prompt, inputKey string) string {
	tooLarge := op.Errorf(op.CodeTooLarge, "the prompt would pass the limit of 4 MiB")
	return filler{step: s, inputKey: inputKey, tooLarge: tooLarge}.fill(prompt)
}

// value returns what a piece stands for. present is false for a key that is not written yet.
func (f filler) value(piece graph.Piece) (value any, present bool) {
	if piece.Name == "" {
		return piece.Text, true
	}
	key := graph.KeyOf(piece.Name, f.inputKey)
	if key != piece.Name && piece.Name != graph.InputName { // {input.x} may also be a path into a key named input
		value, present = lookUp(f.step, piece.Name)
		if present {
			return value, true
		}
	}

	// Braces that are not a placeholder stay text, unless they name a key that the state has or may come to have.
	_, present = lookUp(f.step, key)
	if !present && !piece.IsPlaceholder && !f.step.MayHave(key) {
		return piece.Text, true
	}

	value, present = read(f.step, key)
	noInput := key == graph.InputKey && value == nil && !f.step.IsNested() && f.step.Request().Input.Any == nil
	return value, present && !noInput
}

// fill replaces a template's placeholders in one pass, so that braces in the values stay text. It measures the result
// before building it.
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
		if piece := firstPiece(value); piece.Name != "" && piece.Text == value {
			whole, _ := f.value(piece)
			return whole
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

func firstPiece(template string) graph.Piece {
	for piece := range graph.Pieces(template) {
		return piece
	}
	return graph.Piece{}
}
