package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
)

// Mistral refuses every field that it does not know, and streams content as a list of parts while it thinks.
var Mistral = Profile{
	Name:        "Mistral",
	Model:       "magistral-medium-latest",
	Key:         key,
	path:        "/v1",
	otherModels: []string{"mistral-large-latest", "mistral-embed", "mistral-small-latest"},
	thinks:      true,
	errorBody:   func(r *refusal) any { return mistralError(r.message) },
	routes: func(s *Server, routes *http.ServeMux) {
		handle := func(pattern string, handler http.HandlerFunc) {
			routes.HandleFunc(pattern, s.bearer(http.StatusUnauthorized, "Unauthorized", handler))
		}
		handle("GET /v1/models", s.listModels(ownedBy("mistralai")))
		handle("POST /v1/chat/completions", s.completionsRoute(mistralDialect()))
	},
	rules: []rule{
		onlyFields("model messages tools tool_choice parallel_tool_calls stream temperature top_p max_tokens stop "+
			"random_seed response_format reasoning_effort", func(field string) *refusal { return extraInput(field) }),
		mistralMessageFields,
		knownModel(http.StatusBadRequest, "Invalid model: %s"),
		when(sends("reasoning_effort"), badRequest("reasoning_effort is not enabled for this model")),
		when(hasEmptyTurn, badRequest("Assistant message must have either content or tool_calls, but not none.")),
		eachCall(mistralCallID),
		callsAreAnswered("Not the same number of function calls and responses (%s)",
			"Unexpected tool call id %s in tool results"),
		when(hasUserAfterTool, badRequest("Unexpected role 'user' after role 'tool'")),
		fitsWindow("Prompt contains %d tokens and 0 draft tokens, "+
			"too large for model with %d maximum context length", ""),
	},
}

func mistralDialect() dialect {
	d := completions()
	d.reasoning = func(t *turn, chunk string) {
		t.delta(object{"content": []object{{"type": "thinking", "thinking": textParts(chunk)}}})
	}
	d.text = func(t *turn, chunk string) {
		if chunk == t.Text[0] { // the chunk that ends the thinking is still a list
			t.delta(object{"content": textParts(chunk)})
			return
		}
		t.delta(object{"content": chunk})
	}
	d.call = func(t *turn, index int, call ToolCall) {
		whole := wholeCall(t.callID(index), call.Name, call.Arguments)
		whole["index"] = index
		t.delta(object{"content": "", "tool_calls": []object{whole}})
	}
	d.end = endWithUsage
	return d
}

func textParts(text string) []object { return []object{{"type": "text", "text": text}} }

// mistralError has a message that is either a text or the report of a validator.
func mistralError(message any) object {
	return object{"object": "error", "message": message, "type": "invalid_request_error", "param": nil, "code": nil}
}

func extraInput(location ...any) *refusal {
	const message = "Extra inputs are not permitted"
	fault := object{"type": "extra_forbidden", "loc": append([]any{"body"}, location...), "msg": message}
	return &refusal{
		status:  http.StatusUnprocessableEntity,
		message: fmt.Sprint(message, ": ", location),
		body:    mistralError(object{"detail": []object{fault}}),
	}
}

func mistralMessageFields(r *request) *refusal {
	var messages []object
	_ = json.Unmarshal(r.fields()["messages"], &messages) // with none, there is no field to refuse
	for i, fields := range messages {
		if field := firstUnknown(fields, "role content tool_calls tool_call_id name prefix"); field != "" {
			return extraInput("messages", i, fields["role"], field)
		}
	}
	return nil
}

var nineCharacters = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

func mistralCallID(call sentCall) *refusal {
	if nineCharacters.MatchString(call.ID) {
		return nil
	}
	return badRequest("Tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9.", call.ID)
}

func hasUserAfterTool(r *request) bool {
	for i := 1; i < len(r.Messages); i++ {
		if r.Messages[i].Role == user && r.Messages[i-1].Role == tool {
			return true
		}
	}
	return false
}
