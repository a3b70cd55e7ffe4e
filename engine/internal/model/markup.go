package model

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/jsonval"
)

var (
	// Qwen's coding models write <function=NAME><parameter=NAME>VALUE</parameter></function>.
	functionTag  = regexp.MustCompile(`(?s)<function=([\w.-]+)>(.*?)</function>`)
	parameterTag = regexp.MustCompile(`(?s)<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>`)
	// Mistral's models write [TOOL_CALLS]NAME[ARGS]{...}, or a list of objects after [TOOL_CALLS].
	mistralCall = regexp.MustCompile(`\[TOOL_CALLS\]\s*([\w.-]+)\s*(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?`)
	// opensCall matches the start of any markup for a call, unless it is quoted as code.
	opensCall = regexp.MustCompile("(^|[^`])" + `(<tool_call>\s*[{\[]|<function=[\w.-]+>|\[TOOL_CALLS\]\s*[\w\[{])`)
)

// callsInMarkup returns the tool calls that a model wrote into its answer in the markup of Qwen or Mistral.
func callsInMarkup(answer string, tools []Tool) (calls []ToolCall) {
	for _, match := range functionTag.FindAllStringSubmatch(answer, maxCandidates) {
		name := match[1]
		calls = append(calls, ToolCall{Name: name, Arguments: taggedArguments(match[2], schemaOf(name, tools))})
	}
	for _, match := range mistralCall.FindAllStringSubmatchIndex(answer, maxCandidates) {
		var arguments json.RawMessage
		if json.NewDecoder(strings.NewReader(answer[match[1]:])).Decode(&arguments) == nil {
			calls = append(calls, ToolCall{Name: answer[match[2]:match[3]], Arguments: arguments})
		}
	}
	return calls
}

// taggedArguments reads each value as JSON, unless the tool's schema wants a text.
func taggedArguments(body string, schema *jsonschema.Schema) json.RawMessage {
	parameters := parameterTag.FindAllStringSubmatch(body, -1)
	if trimmed := strings.TrimSpace(body); parameters == nil && trimmed != "" {
		return json.RawMessage(trimmed) // Llama writes one object there
	}
	arguments := map[string]json.RawMessage{}
	for _, parameter := range parameters {
		name := parameter[1]
		value := parameter[2]
		arguments[name] = jsonval.Encode(value)
		if schema == nil || schema.Properties[name] == nil {
			continue
		}
		property := schema.Properties[name]
		wantsText := property.Type == "string" || slices.Contains(property.Types, "string")
		if property.Type == "boolean" {
			value = strings.ToLower(value) // a model may write True, as in Python
		}
		if !wantsText && json.Valid([]byte(value)) {
			arguments[name] = json.RawMessage(value)
		}
	}
	return jsonval.Encode(arguments)
}

func schemaOf(name string, tools []Tool) *jsonschema.Schema {
	for _, tool := range tools {
		if tool.Name == name {
			return tool.Schema
		}
	}
	return nil
}
