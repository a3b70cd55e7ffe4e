package hooks

import (
	"strings"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// resultMembers hold the text of a tool's result, in the shapes that the hosts give it.
var resultMembers = []string{"stdout", "stderr", "llmContent", "text", "content", "file", "result", "output"}

// resultOf returns what a tool returned, and whether it failed. The result of an edit only repeats the file.
func resultOf(in Input, action api.Action) (text string, failed bool) {
	if in.Error != "" {
		return in.Error, true
	}
	value, _ := jsonval.Decode(in.ToolResult) // a call has no result yet
	members, _ := value.(map[string]any)
	failed = members["error"] != nil || members["isError"] == true
	if action == api.ActionEdit && !failed {
		return "", false
	}
	return textOf(value), failed
}

func textOf(value any) string {
	var texts []string
	switch value := value.(type) {
	case string:
		return value
	case []any:
		for _, item := range value {
			texts = append(texts, textOf(item))
		}
	case map[string]any:
		for _, name := range resultMembers {
			texts = append(texts, textOf(value[name]))
		}
	}

	var joined strings.Builder
	for _, text := range texts {
		if text != "" {
			joined.WriteString(strings.TrimSuffix(text, "\n") + "\n")
		}
	}
	return joined.String()
}
