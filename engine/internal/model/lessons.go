package model

import (
	"net/http"
	"regexp"
	"slices"
)

// lesson says what a refusal teaches.
type lesson struct {
	quirk quirks
	// words matches the refusal, and sent says whether the request had what the words blame.
	words *regexp.Regexp
	sent  func(wireRequest) bool
	// aboutValue matches a refusal of this request's value alone, which says nothing about the next request.
	aboutValue *regexp.Regexp
}

func words(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }

var (
	namesResponses = words(`v1/responses|responses (api|endpoint)`)
	namesFormat    = words(`response.?format|text\.format|json.?(schema|object|mode)|structured.output|` +
		`response.?(mime|schema)|grammar|schema`)
	namesEffort = words(`reasoning[._ ]?effort|'reasoning'|think(ing)?.(value|level|budget)|` +
		`not support (thinking|reasoning)`)
)

// lessons are tried in order, so a refusal that names several things meets its most exact lesson first.
var lessons = []lesson{
	{
		quirk: toolsNeedResponses, words: words(`tools.*(` + namesResponses.String() + `)`),
		sent: func(r wireRequest) bool { return r.hasTools() && !r.usesResponses() },
	},
	{
		quirk: toolsNeedNoEffort, words: words(`tools.*reasoning_effort.*none`),
		sent: func(r wireRequest) bool { return r.hasTools() && !r.usesResponses() },
	},
	{
		// OpenAI says "not a chat model" of its pro models, and points to the wrong API.
		quirk: needsResponses, words: words(namesResponses.String() + `|not a chat model`),
		sent: func(r wireRequest) bool { return !r.usesResponses() },
	},
	{
		quirk: wantsCompletionCap, words: words(`max_completion_tokens`),
		sent: func(r wireRequest) bool { return r.MaxTokens > 0 },
	},
	{
		quirk: needsCap, words: words(`max_tokens.{0,20}required|missing.{0,30}max_tokens`),
		sent: func(r wireRequest) bool { return r.MaxTokens == 0 },
	},
	{
		quirk: wantsJSONWord, words: words(`contain the word .?json`),
		sent: func(r wireRequest) bool { return r.JSON },
	},
	{
		quirk: wantsStrictSchema, words: words(`strict`),
		sent: func(r wireRequest) bool { return r.Schema != nil },
	},
	{
		quirk: noSchema, words: namesFormat,
		sent: func(r wireRequest) bool { return r.Schema != nil },
		aboutValue: words(`invalid (json )?schema|schema conversion|additionalProperties|unknown name|grammar|` +
			`schema\.|\$(ref|defs)`),
	},
	{
		quirk: noJSONMode, words: namesFormat,
		sent: func(r wireRequest) bool { return r.JSON && r.Schema == nil },
	},
	{
		quirk: wantsSignature, words: words(`missing.{0,10}thought.?signature|thought.?signature.{0,20}(missing|required)`),
		sent: wireRequest.hasCalls,
	},
	{
		quirk: wantsReasoningBack,
		words: words(`reasoning_content.*(passed back|missing|required)|missing.*reasoning_content`),
		sent:  wireRequest.hasTurns,
	},
	{
		quirk: noReasoningBack, sent: wireRequest.hasTurns,
		words:      words(`reasoning_(content|details)|extra_content|[.'"]reasoning\b|signature|encrypted.content`),
		aboutValue: words(`signature|encrypted.content`),
	},
	{
		quirk: noEffortLevels, words: words(`think value`),
		sent:       func(r wireRequest) bool { return r.Effort != "" && r.Effort != effortNone },
		aboutValue: words(`invalid`),
	},
	{
		quirk: noEffort, words: namesEffort,
		sent:       func(r wireRequest) bool { return r.Effort != "" },
		aboutValue: words(`value|one of|should be`),
	},
	{
		quirk: noTemperature, words: words(`temperature`),
		sent:       func(r wireRequest) bool { return r.Temperature != nil },
		aboutValue: words(`range|less.than|between|at most|maximum`),
	},
	{
		quirk: noStreamOptions, words: words(`stream_options|include_usage`),
		sent: func(r wireRequest) bool { return !r.usesResponses() },
	},
	{
		quirk: noStreaming, words: words(`verified to stream|'stream'|not support stream|stream(ing)? is not supported`),
		sent: func(wireRequest) bool { return true },
	},
	{
		quirk: noTools, sent: wireRequest.hasTools,
		words: words(`not support (tools|tool.?call|function.?call)|enable-auto-tool-choice|--jinja|support tool use|` +
			`(tool|function) calling.? is not (supported|enabled)`),
	},
	{
		quirk: callsNeedTools, words: words(`toolConfig|without .?tools|tools.{0,30}(must be|required)|must define .?tools`),
		sent: func(r wireRequest) bool { return r.hasCalls() && !r.hasTools() },
	},
	{
		quirk: wantsShortCallIDs, words: words(`tool.?call.?id|tool_use\.id|tool_calls\[\d+\]\.id`),
		sent: wireRequest.hasCalls,
	},
	{
		quirk: noSystemPrompt,
		words: words(`not support 'system'|system (role|message|prompt)s? .{0,10}not|developer instruction`),
		sent:  func(r wireRequest) bool { return r.System != "" },
	},
}

// learn returns the quirk that explains a refusal, or none, and whether it holds for other requests too.
func learn(refusal *statusError, sent wireRequest) (quirk quirks, lasting bool) {
	if refusal.isContextFull() || refusal.isOutOfCredit() {
		return 0, false
	}
	if sent.usesResponses() && refusal.isMissingRoute() {
		return noResponses, true
	}
	// OpenRouter gives a 404 for what no provider of the model takes, and llama.cpp a 500 for what its template cannot.
	aboutRequest := []int{
		http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity,
		http.StatusInternalServerError, http.StatusNotImplemented,
	}
	if !slices.Contains(aboutRequest, refusal.code) {
		return 0, false
	}
	for _, lesson := range lessons {
		if !sent.quirks.has(lesson.quirk) && lesson.sent(sent) && lesson.words.MatchString(refusal.details) {
			return lesson.quirk, lesson.aboutValue == nil || !lesson.aboutValue.MatchString(refusal.details)
		}
	}
	return 0, false
}
