package model

import (
	"net/http"
	"regexp"
	"slices"
)

// quirkRule recognizes a quirk from the text of a refusal.
type quirkRule struct {
	quirk quirks
	// pattern matches the refusal, and sent says whether the request had what the refusal blames.
	pattern *regexp.Regexp
	sent    func(wireRequest) bool
	// aboutValue matches a refusal of this request's value alone, which says nothing about the next request.
	aboutValue *regexp.Regexp
}

// ignoreCase compiles a case-insensitive pattern.
func ignoreCase(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }

var (
	namesResponses = ignoreCase(`v1/responses|responses (api|endpoint)`)
	namesFormat    = ignoreCase(`response.?format|text\.format|json.?(schema|object|mode)|structured.output|` +
		`response.?(mime|schema)|grammar|schema`)
	namesEffort = ignoreCase(`reasoning[._ ]?effort|'reasoning'|think(ing)?.(value|level|budget)|` +
		`not support (thinking|reasoning)`)
)

// quirkRules are tried in order, so a refusal that names several things matches its most exact rule first.
var quirkRules = []quirkRule{
	{
		quirk:   toolsNeedResponses,
		pattern: ignoreCase(`tools.*(` + namesResponses.String() + `)`),
		sent:    func(r wireRequest) bool { return r.hasTools() && !r.usesResponses() },
	},
	{
		quirk:   toolsNeedNoEffort,
		pattern: ignoreCase(`tools.*reasoning_effort.*none`),
		sent:    func(r wireRequest) bool { return r.hasTools() && !r.usesResponses() },
	},
	{
		// OpenAI says "not a chat model" of its pro models, and points to the wrong API.
		quirk:   needsResponses,
		pattern: ignoreCase(namesResponses.String() + `|not a chat model`),
		sent:    func(r wireRequest) bool { return !r.usesResponses() },
	},
	{
		quirk:   wantsMaxCompletionTokens,
		pattern: ignoreCase(`max_completion_tokens`),
		sent:    func(r wireRequest) bool { return r.MaxTokens > 0 },
	},
	{
		quirk:   needsMaxTokens,
		pattern: ignoreCase(`max_tokens.{0,20}required|missing.{0,30}max_tokens`),
		sent:    func(r wireRequest) bool { return r.MaxTokens == 0 },
	},
	{
		quirk:   wantsJSONWord,
		pattern: ignoreCase(`contain the word .?json`),
		sent:    func(r wireRequest) bool { return r.JSON },
	},
	{
		quirk:   wantsStrictSchema,
		pattern: ignoreCase(`strict`),
		sent:    func(r wireRequest) bool { return r.Schema != nil },
	},
	{
		quirk:   noSchema,
		pattern: namesFormat,
		sent:    func(r wireRequest) bool { return r.Schema != nil },
		aboutValue: ignoreCase(`invalid (json )?schema|schema conversion|additionalProperties|unknown name|grammar|` +
			`schema\.|\$(ref|defs)`),
	},
	{
		quirk:   noJSONMode,
		pattern: namesFormat,
		sent:    func(r wireRequest) bool { return r.JSON && r.Schema == nil },
	},
	{
		quirk:   wantsSignature,
		pattern: ignoreCase(`missing.{0,10}thought.?signature|thought.?signature.{0,20}(missing|required)`),
		sent:    wireRequest.hasCalls,
	},
	{
		quirk:   wantsReasoningBack,
		pattern: ignoreCase(`reasoning_content.*(passed back|missing|required)|missing.*reasoning_content`),
		sent:    wireRequest.hasTurns,
	},
	{
		quirk:      noReasoningBack,
		sent:       wireRequest.hasTurns,
		pattern:    ignoreCase(`reasoning_(content|details)|extra_content|[.'"]reasoning\b|signature|encrypted.content`),
		aboutValue: ignoreCase(`signature|encrypted.content`),
	},
	{
		quirk:      noEffortLevels,
		pattern:    ignoreCase(`think value`),
		sent:       func(r wireRequest) bool { return r.Effort != "" && r.Effort != effortNone },
		aboutValue: ignoreCase(`invalid`),
	},
	{
		quirk:      noEffort,
		pattern:    namesEffort,
		sent:       func(r wireRequest) bool { return r.Effort != "" },
		aboutValue: ignoreCase(`value|one of|should be`),
	},
	{
		quirk:      noTemperature,
		pattern:    ignoreCase(`temperature`),
		sent:       func(r wireRequest) bool { return r.Temperature != nil },
		aboutValue: ignoreCase(`range|less.than|between|at most|maximum`),
	},
	{
		quirk:   noStreamOptions,
		pattern: ignoreCase(`stream_options|include_usage`),
		sent:    func(r wireRequest) bool { return !r.usesResponses() },
	},
	{
		quirk:   noStreaming,
		pattern: ignoreCase(`verified to stream|'stream'|not support stream|stream(ing)? is not supported`),
		sent:    func(wireRequest) bool { return true },
	},
	{
		quirk: noTools,
		sent:  wireRequest.hasTools,
		pattern: ignoreCase(`not support (tools|tool.?call|function.?call)|enable-auto-tool-choice|--jinja|` +
			`support tool use|(tool|function) calling.? is not (supported|enabled)`),
	},
	{
		quirk:   callsNeedTools,
		pattern: ignoreCase(`toolConfig|without .?tools|tools.{0,30}(must be|required)|must define .?tools`),
		sent:    func(r wireRequest) bool { return r.hasCalls() && !r.hasTools() },
	},
	{
		quirk:   wantsShortCallIDs,
		pattern: ignoreCase(`tool.?call.?id|tool_use\.id|tool_calls\[\d+\]\.id`),
		sent:    wireRequest.hasCalls,
	},
	{
		quirk:   noSystemPrompt,
		pattern: ignoreCase(`not support 'system'|system (role|message|prompt)s? .{0,10}not|developer instruction`),
		sent:    func(r wireRequest) bool { return r.System != "" },
	},
}

// learn returns the quirk that explains a refusal, or none, and whether it holds for other requests too.
func learn(refusal *statusError, sent wireRequest) (quirk quirks, isGeneral bool) {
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
	for _, rule := range quirkRules {
		if !sent.quirks.has(rule.quirk) && rule.sent(sent) && rule.pattern.MatchString(refusal.details) {
			return rule.quirk, rule.aboutValue == nil || !rule.aboutValue.MatchString(refusal.details)
		}
	}
	return 0, false
}
