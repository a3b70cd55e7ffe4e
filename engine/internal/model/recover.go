package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/op"
)

// mostTried bounds the work on an answer that is full of braces.
const mostTried = 200

var objectStart = regexp.MustCompile(`\{\s*"`)

// Objects returns the outermost JSON objects that stand anywhere in a text.
func Objects(text string) (objects []json.RawMessage) {
	for range mostTried {
		at := objectStart.FindStringIndex(text)
		if at == nil {
			break
		}
		var object json.RawMessage
		if text = text[at[0]:]; json.NewDecoder(strings.NewReader(text)).Decode(&object) == nil {
			objects = append(objects, object)
		}
		text = text[max(len(object), 1):]
	}
	return objects
}

// written is each way in which models write a call.
type written struct {
	Name, Tool            string
	Arguments, Parameters json.RawMessage
	Function              *written
}

// endsInCalls tells a call from a report that quotes one: only a short lead comes before it, and nothing after.
func endsInCalls(answer string, objects []json.RawMessage) bool {
	const longestLead = 200
	if len(objects) == 0 {
		return false
	}
	last := string(objects[len(objects)-1])
	after := answer[strings.LastIndex(answer, last)+len(last):]
	return strings.Index(answer, string(objects[0])) <= longestLead && strings.Trim(after, "`] \t\r\n") == ""
}

// Recover returns the calls that a model wrote into its answer as text, if all
// of them fit their tools. The error says what is wrong with one that was meant as a call.
func Recover(answer string, tools []Tool) (calls []ToolCall, err error) {
	isTagged := tools != nil && opensCall.MatchString(answer)
	var found []ToolCall
	if isTagged {
		found = callsInMarkup(answer, tools)
	}
	if objects := Objects(answer); found == nil && (isTagged || endsInCalls(answer, objects)) {
		found = callsInObjects(objects)
	}
	for _, call := range found {
		schema := schemaOf(call.Name, tools)
		if schema == nil || !json.Valid(call.Arguments) {
			continue
		}
		if call.Arguments, err = op.FitArguments(call.Arguments, schema); err != nil {
			return nil, fmt.Errorf("%s: %w", call.Name, err)
		}
		calls = append(calls, call)
	}
	if isTagged && calls == nil {
		return nil, errors.New(`it must be valid JSON, with the "name" of one of your tools and its "arguments"`)
	}
	return calls, nil
}

func callsInObjects(objects []json.RawMessage) (calls []ToolCall) {
	for _, object := range objects {
		var w written
		if json.Unmarshal(object, &w) != nil {
			continue
		}
		if w.Function != nil {
			w = *w.Function
		}
		calls = append(calls, ToolCall{Name: w.Name + w.Tool, Arguments: slices.Concat(w.Arguments, w.Parameters)})
	}
	return calls
}
