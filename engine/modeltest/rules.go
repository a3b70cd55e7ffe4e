package modeltest

import (
	"maps"
	"slices"
	"strings"
)

// The rules that several products share, each in its own words.

// when makes a rule of a condition and the refusal that it earns.
func when(broken func(*request) bool, refused *refusal) rule {
	return func(r *request) *refusal {
		if broken(r) {
			return refused
		}
		return nil
	}
}

func sends(field string) func(*request) bool {
	return func(r *request) bool { return r.has(field) }
}

func asksFor(format string) func(*request) bool {
	return func(r *request) bool { return r.ResponseFormat.Type == format }
}

func setsTemperature(r *request) bool { return r.Temperature != nil && *r.Temperature != 1 }

func omitsTheWordJSON(r *request) bool {
	says := func(m message) bool { return strings.Contains(strings.ToLower(m.Content.text), "json") }
	return r.ResponseFormat.Type == "json_object" && !slices.ContainsFunc(r.Messages, says)
}

// knownModel takes a message with a verb for the model's name.
func knownModel(status int, format string) rule {
	return func(r *request) *refusal {
		if slices.Contains(r.server.modelNames(), r.Model) {
			return nil
		}
		return badRequest(format, r.Model).withStatus(status).about("", "model_not_found")
	}
}

// fitsWindow takes a message in which the first value is the prompt's size, and the second the window's.
func fitsWindow(format, code string) rule {
	return func(r *request) *refusal {
		if tokens := r.call().promptTokens(); tokens > WindowTokens {
			return badRequest(format, tokens, WindowTokens).about("", code)
		}
		return nil
	}
}

// onlyFields refuses the first field of the request that is not among the space-separated names.
func onlyFields(names string, refuse func(field string) *refusal) rule {
	return func(r *request) *refusal {
		if field := firstUnknown(r.fields(), names); field != "" {
			return refuse(field)
		}
		return nil
	}
}

func firstUnknown[V any](fields map[string]V, names string) string {
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(strings.Fields(names), field) {
			return field
		}
	}
	return ""
}

// callsAreAnswered wants each call to be followed at once by a result with its id, and no result without a call.
// Each message has a verb for the id.
func callsAreAnswered(noResult, noCall string) rule {
	return func(r *request) *refusal {
		var open []string
		for _, m := range r.Messages {
			if m.Role == tool {
				i := slices.Index(open, m.ToolCallID)
				if i < 0 || m.ToolCallID == "" {
					return badRequest(noCall, m.ToolCallID)
				}
				open = slices.Delete(open, i, i+1)
				continue
			}
			if len(open) > 0 {
				break
			}
			for _, call := range m.ToolCalls {
				open = append(open, call.ID)
			}
		}
		if len(open) > 0 {
			return badRequest(noResult, open[0])
		}
		return nil
	}
}

// eachCall applies a check to every tool call in the conversation.
func eachCall(check func(sentCall) *refusal) rule {
	return func(r *request) *refusal {
		for _, turn := range r.turns() {
			for _, call := range turn.ToolCalls {
				if refused := check(call); refused != nil {
					return refused
				}
			}
		}
		return nil
	}
}

func hasEmptyTurn(r *request) bool {
	return slices.ContainsFunc(r.turns(), func(m message) bool { return m.Content.text == "" && len(m.ToolCalls) == 0 })
}
