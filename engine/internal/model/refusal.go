package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"mimir/engine/jsonval"
)

// statusError is a server's refusal: an HTTP status of 400 or above, or an error in the middle of a stream.
type statusError struct {
	// code is zero for an error in a stream that gave no status.
	code    int
	message string
	// details has the message whole, with the error's type, code and parameter. It is matched, and never shown.
	details    string
	retryAfter time.Duration
	// isLongTerm says that the limit which was reached holds for a day or more.
	isLongTerm bool
}

func (e *statusError) Error() string {
	if e.code == 0 {
		return e.message
	}
	return fmt.Sprintf("%d %s", e.code, cmp.Or(e.message, http.StatusText(e.code)))
}

var (
	contextFull = ignoreCase(`exceed\w* (the )?(available |model's |max(imum)? )*(context|allowed input)|` +
		`maximum (context|prompt) length|context.(length|window|size).{0,12}exceed|(prompt|input) (is )?too long|` +
		`input token count.*exceeds|length of the messages|(greater|longer) than the .{0,10}context|` +
		`context length (of|is) only|context overflow|request_too_large|model token limit`)
	outOfCredit = ignoreCase(`insufficient.(quota|balance|credit|funds)|credit balance|billing.(hard.limit|not.active)|` +
		`exceeded your current quota`)
	// Gemini words its limit for one minute as OpenAI words a spent quota.
	temporaryLimit = ignoreCase(`RESOURCE_EXHAUSTED|retry in`)
	longTermLimit  = ignoreCase(`PerDay|limit: 0\b|reached your .{0,30}usage limit`)
	namedWait      = ignoreCase(`(?:(?:retry|try again) in |"retryDelay":\s*")([0-9][0-9.hms]*[hms])\b`)
	capTooLarge    = ignoreCase(`max_(completion_|output_)?tokens.{0,40}(too large|must be (less|at most)|` +
		`greater than the max)`)
	namesCap = ignoreCase(`max_tokens`)
	filtered = ignoreCase(`content.filter|content.policy|content management policy`)
	// Groq refuses a tool call that its own model wrote badly.
	badGeneration = ignoreCase(`tool_use_failed`)
	mentionsModel = ignoreCase(`model|deployment`)
	unknownModel  = ignoreCase(`model.not.(found|exist)|invalid.model\b|not a valid model`)
	// Gemini refuses a key with a 400.
	invalidKey = ignoreCase(`valid API key|API key not valid|API_KEY_INVALID`)
	// Anthropic's own API says this of a key that comes as a bearer token.
	namesAnthropicHeaders = ignoreCase(`invalid bearer token|x-api-key|anthropic-version`)
)

func (e *statusError) isContextFull() bool {
	isRateLimit := e.code == http.StatusTooManyRequests
	return e.code == http.StatusRequestEntityTooLarge || (!isRateLimit && contextFull.MatchString(e.details))
}

func (e *statusError) isOutOfCredit() bool {
	if e.code == http.StatusPaymentRequired || e.isLongTerm {
		return true
	}
	return outOfCredit.MatchString(e.details) && !temporaryLimit.MatchString(e.details)
}

// waitNamedIn returns the wait that the body of an error asks for, or zero. Gemini and Groq name it only there.
func waitNamedIn(body []byte) time.Duration {
	match := namedWait.FindSubmatch(body)
	if match == nil {
		return 0
	}
	wait, _ := time.ParseDuration(string(match[1])) // a malformed duration means no wait
	return wait
}

func (e *statusError) wantsAnthropicHeaders() bool {
	return namesAnthropicHeaders.MatchString(e.details)
}

func (e *statusError) isMissingModel() bool {
	switch e.code {
	case http.StatusNotFound:
		return mentionsModel.MatchString(e.details)
	case http.StatusBadRequest:
		return unknownModel.MatchString(e.details)
	}
	return false
}

func (e *statusError) isMissingRoute() bool {
	isPathMissing := e.code == http.StatusNotFound && !mentionsModel.MatchString(e.details)
	return isPathMissing || e.code == http.StatusMethodNotAllowed
}

// withholdsList reports that a server has no list of models, or none for this key.
func (e *statusError) withholdsList() bool {
	isMissing := e.code == http.StatusNotFound || e.code == http.StatusMethodNotAllowed
	return isMissing || strings.Contains(e.details, "api.model.read")
}

// serverError is each form in which servers describe an error. Any of its members may be a text or a structure.
type serverError struct {
	Error, Message, Detail    json.RawMessage
	Type, Code, Param, Status json.RawMessage
	// Metadata.Raw is the error that OpenRouter got from the provider behind it.
	Metadata struct{ Raw json.RawMessage }
}

// describeError returns an error's words, and its code, type and parameter.
func describeError(body []byte) (message string, labels []string) {
	body = bytes.TrimSpace(body)
	var (
		text    string
		list    []json.RawMessage
		members serverError
	)
	switch {
	case jsonval.IsTooDeep(string(body)):
		return string(body), nil
	case isBlankJSON(body):
		return "", nil
	case json.Unmarshal(body, &text) == nil:
		return describeError([]byte(text))
	case json.Unmarshal(body, &list) == nil && len(list) == 1: // Gemini's form
		return describeError(list[0])
	case json.Unmarshal(body, &members) != nil:
		return string(body), nil
	}
	for _, label := range []json.RawMessage{members.Code, members.Type, members.Status, members.Param} {
		if !isBlankJSON(label) {
			labels = append(labels, strings.Trim(string(label), `"`))
		}
	}
	var messages []string
	for _, nested := range []json.RawMessage{members.Error, members.Message, members.Detail, members.Metadata.Raw} {
		nestedMessage, nestedLabels := describeError(nested)
		labels = append(labels, nestedLabels...)
		if nestedMessage != "" {
			messages = append(messages, nestedMessage)
		}
	}
	return cmp.Or(strings.Join(messages, ": "), string(body)), labels
}

func statusOfLabel(label string) int {
	if status, err := strconv.Atoi(label); err == nil && status >= http.StatusBadRequest && status < 600 {
		return status
	}
	switch label {
	case "invalid_request_error":
		return http.StatusBadRequest
	case "rate_limit_error", "rate_limit_exceeded":
		return http.StatusTooManyRequests
	case "server_error", "overloaded_error", "api_error":
		return http.StatusServiceUnavailable
	}
	return 0
}

func (e *statusError) isAboutKey() bool {
	if e.code == http.StatusBadRequest {
		return invalidKey.MatchString(e.details)
	}
	return e.code == http.StatusUnauthorized || e.code == http.StatusForbidden
}
