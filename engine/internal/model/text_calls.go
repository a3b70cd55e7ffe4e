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

// maxCandidates bounds the work on an answer that is full of braces.
const maxCandidates = 200

var objectStart = regexp.MustCompile(`\{\s*"`)

// Objects returns the outermost JSON objects that stand anywhere in a text.
func Objects(text string) (objects []json.RawMessage) {
	for range maxCandidates {
		at := objectStart.FindStringIndex(text)
		if at == nil {
			break
		}
		text = text[at[0]:]
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(text)).Decode(&object) == nil {
			objects = append(objects, object)
		}
		text = text[max(len(object), 1):]
	}
	return objects
}

// textCall has the members of every form in which models write a call as JSON.
type textCall struct {
	Name, Tool            string
	Arguments, Parameters json.RawMessage
	Function              *textCall
}

// endsInCalls distinguishes a call from a report that quotes one:
// only a short introduction comes before a call, and nothing after.
func endsInCalls(answer string, objects []json.RawMessage) bool {
	const maxLeadBytes = 200
	if len(objects) == 0 {
		return false
	}
	last := string(objects[len(objects)-1])
	after := answer[strings.LastIndex(answer, last)+len(last):]
	return strings.Index(answer, string(objects[0])) <= maxLeadBytes && strings.Trim(after, "`] \t\r\n") == ""
}

// Recover returns the calls that a model wrote into its answer as text, if all
// of them fit their tools. The error says what is wrong with text that was meant as a call.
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
		var call textCall
		if json.Unmarshal(object, &call) != nil {
			continue
		}
		if call.Function != nil {
			call = *call.Function
		}
		arguments := slices.Concat(call.Arguments, call.Parameters)
		calls = append(calls, ToolCall{Name: call.Name + call.Tool, Arguments: arguments})
	}
	return calls
}
