package node

import (
	"encoding/json"
	"regexp"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

var wholeFence = regexp.MustCompile("(?is)^```(?:json)?\\s*(.*?)\\s*```$")

// jsonIn returns what is inside the fence, if the answer is one fenced block. Where JSON is needed, the answer may
// also have prose around its only fenced block of JSON.
func jsonIn(answer string, needsJSON bool) string {
	body := answer
	if match := wholeFence.FindStringSubmatch(answer); match != nil {
		body = match[1]
	}
	if !needsJSON || json.Valid([]byte(body)) {
		return body
	}
	if blocks := fencedJSON(answer); len(blocks) == 1 {
		return blocks[0]
	}
	return body
}

var fenceBeforeJSON = regexp.MustCompile("(?i)```(?:json)?\\s*[{\\[]")

// fencedJSON returns the arrays and objects that fill a fenced block, among the first few blocks that start
// like JSON.
func fencedJSON(answer string) (blocks []string) {
	const maxTried = 8
	for _, fence := range fenceBeforeJSON.FindAllStringIndex(answer, maxTried) {
		rest := answer[fence[1]-1:]
		var value json.RawMessage
		err := json.NewDecoder(strings.NewReader(rest)).Decode(&value)
		if err == nil && strings.HasPrefix(strings.TrimSpace(rest[len(value):]), "```") {
			blocks = append(blocks, string(value))
		}
	}
	return blocks
}

// parseAnswer returns a reply that is all JSON as a value, and prose as it is.
func parseAnswer(s *run.Step, answer string, config *graph.LLM) (any, error) {
	body := jsonIn(answer, config.JSON)
	if jsonval.IsTooDeep(body) {
		return nil, op.Errorf(op.CodeTooLarge, "the reply is over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	value, err := s.Decode([]byte(body))
	switch {
	case s.Err() != nil:
		return nil, s.Err()
	case err != nil && config.JSON:
		return nil, op.Transientf(api.CodeNotJSON,
			"the node needs JSON and the reply is not (%v); ask for JSON in the prompt, or give the node a config.retry", err)
	case err != nil:
		return answer, nil //nolint:nilerr // it is prose
	case isBlank(value) && config.Schema == nil: // with a schema, the schema decides whether blank is valid
		return nil, op.Transientf(api.CodeEmptyReply,
			"the model's whole answer was %s; reword the prompt, or give the node a config.retry", answer)
	}
	return value, nil
}

// isBlank reports whether a value is null or empty, or is an object whose only member is a blank "content".
func isBlank(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value) == ""
	case []any:
		return len(value) == 0
	case map[string]any:
		content, has := value["content"]
		return len(value) == 0 || (len(value) == 1 && has && isBlank(content))
	default:
		return value == nil
	}
}
