package model

import (
	"maps"
	"slices"

	"mimir/engine/api"
)

// quirks is a set of ways in which a model, at one server, departs from the plain request.
// Mimir keeps no table of models: it learns each quirk from a refusal or a reply.
type quirks uint32

const (
	noTemperature quirks = 1 << iota
	wantsMaxCompletionTokens
	needsMaxTokens
	wantsJSONWord
	noJSONMode
	wantsStrictSchema
	noSchema
	noEffort
	noEffortLevels
	needsResponses
	toolsNeedResponses
	noResponses
	toolsNeedNoEffort
	noTools
	callsNeedTools
	noStreamOptions
	noStreaming
	omittedFinishReason
	needsWholeReplies
	noSystemPrompt
	wantsReasoningBack
	noReasoningBack
	wantsSignature
	wantsShortCallIDs
)

var quirkDescriptions = map[quirks]string{
	noTemperature:            "takes no temperature",
	wantsMaxCompletionTokens: "takes max_completion_tokens in place of max_tokens",
	needsMaxTokens:           "needs max_tokens on every call",
	wantsJSONWord:            "needs the word JSON in the prompt",
	noJSONMode:               "has no JSON mode",
	wantsStrictSchema:        "takes only strict schemas",
	noSchema:                 "takes no schema",
	noEffort:                 "takes no reasoning effort",
	noEffortLevels:           "has no levels of reasoning",
	needsResponses:           "needs the Responses API",
	toolsNeedResponses:       "asks for the Responses API with tools",
	noResponses:              "is not served through the Responses API",
	toolsNeedNoEffort:        "takes tools only with reasoning off",
	noTools:                  "takes no tools, so they are described in the prompt",
	callsNeedTools:           "takes earlier tool calls only together with tools",
	noStreamOptions:          "takes no stream_options",
	noStreaming:              "does not stream",
	omittedFinishReason:      "has ended a stream with no finish reason",
	needsWholeReplies:        "is not streamed, since its streams do not show that a reply is whole",
	noSystemPrompt:           "takes no system prompt",
	wantsReasoningBack:       "needs reasoning_content on every turn",
	noReasoningBack:          "does not take its reasoning back",
	wantsSignature:           "needs a thought signature on every tool call",
	wantsShortCallIDs:        "takes only short ids for tool calls",
}

// has reports whether any of the given quirks is in the set.
func (q quirks) has(some quirks) bool { return q&some != 0 }

func (q quirks) describe() (descriptions []string) {
	for _, quirk := range slices.Sorted(maps.Keys(quirkDescriptions)) {
		if q.has(quirk) {
			descriptions = append(descriptions, quirkDescriptions[quirk])
		}
	}
	return descriptions
}

func (e *Endpoint) quirksOf(model string) quirks {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.quirks[model]
}

func (e *Endpoint) remember(model string, learnt quirks) {
	if learnt == 0 {
		return
	}
	e.mu.Lock()
	e.quirks[model] |= learnt
	e.mu.Unlock()
	e.onChange()
}

// Learnt returns what the server's refusals have shown about each model since Mimir started.
func (e *Endpoint) Learnt() (learnt []api.Learnt) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, model := range slices.Sorted(maps.Keys(e.quirks)) {
		learnt = append(learnt, api.Learnt{Model: model, Facts: e.quirks[model].describe()})
	}
	return learnt
}
