package agentgraph

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
)

type eventArguments struct {
	RunID  string `json:"run_id"`
	Cursor int    `json:"cursor,omitempty" jsonschema:"The first event to return; 0 by default."`
	Limit  int    `json:"limit,omitempty" jsonschema:"100 by default, and at most 200."`
}

// eventPage is a page of events. Gap, Truncated and Dropped are how agent-graph-mcp marks lost events.
// They are never set, since the log keeps every event.
type eventPage struct {
	RunID      string       `json:"run_id"`
	Events     []eventEntry `json:"events"`
	NextCursor int          `json:"next_cursor"`
	Total      int          `json:"total"`
	Gap        bool         `json:"gap"`
	Truncated  bool         `json:"truncated"`
	Dropped    int          `json:"dropped"`
}

type eventEntry struct {
	Cursor int                            `json:"cursor"`
	Event  map[api.RunEventKind]eventBody `json:"event"`
}

type eventBody struct {
	RunID    string       `json:"run_id"`
	TraceID  string       `json:"trace_id"`
	TraceCtx traceContext `json:"trace_ctx"`
	At       time.Time    `json:"at"`

	GraphName string   `json:"graph_name,omitempty"`
	Step      *int     `json:"step,omitempty"`
	Nodes     []string `json:"nodes,omitempty"`
	NodeID    string   `json:"node_id,omitempty"`
	Path      string   `json:"path,omitempty"`
	Attempt   int      `json:"attempt,omitempty"`
	AttemptID string   `json:"attempt_id,omitempty"`
	TrialID   string   `json:"trial_id,omitempty"`
	Updates   any      `json:"updates,omitempty"`
	Outcome   string   `json:"outcome,omitempty"`
	Status    string   `json:"status,omitempty"`
	Message   string   `json:"message,omitempty"`
	Escaped   bool     `json:"external_effects_may_have_escaped,omitempty"`
}

type traceContext struct {
	TraceID string `json:"trace_id"`
}

var outcomes = map[api.StepStatus]string{
	api.StepCompleted: "Success",
	api.StepFailed:    "Failed",
	api.StepCancelled: "Interrupted",
}

func (s Services) getEvents(ctx context.Context, in eventArguments) (envelope, error) {
	summary, err := s.Runs.Summary(ctx, in.RunID)
	if err != nil {
		return envelope{}, err
	}
	events, err := s.Runs.Events(ctx, api.EventPage{
		RunID:  summary.ID,
		Cursor: max(in.Cursor, 0),
		Limit:  dialect.PageSize(in.Limit, 100, 200),
	})
	page := eventPage{RunID: summary.ID, Events: []eventEntry{}, NextCursor: events.Next, Total: events.Total}
	for _, e := range events.Events {
		byKind := map[api.RunEventKind]eventBody{e.Kind: describeEvent(summary, e)}
		page.Events = append(page.Events, eventEntry{Cursor: e.Cursor, Event: byKind})
	}
	return reply(page).ofRun(summary), err
}

func describeEvent(r api.Run, event api.Event) eventBody {
	body := eventBody{
		RunID:    r.ID,
		TraceID:  traceOf(r.ID),
		TraceCtx: traceContext{TraceID: traceOf(r.ID)},
		At:       event.At,
		Nodes:    event.Nodes,
		NodeID:   event.Node,
		Path:     event.Path,
		Message:  event.Message,
	}
	switch event.Kind {
	case api.EventRunStart:
		body.GraphName = r.Graph
	case api.EventRunEnd:
		body.Status = event.Outcome
	case api.EventSuperstepStart, api.EventSuperstepEnd:
		body.Step = new(event.Depth - 1)
	case api.EventNodeStart, api.EventNodeRetry, api.EventNodeEnd:
		body.Attempt = event.Ordinal
		body.Outcome = outcomes[api.StepStatus(event.Outcome)]
		body.AttemptID = fmt.Sprintf("attempt-%d", event.Ordinal)
		body.TrialID = fmt.Sprintf("trial-%d-%d", event.Ordinal, event.Attempt)
	case api.EventStateUpdate:
		updates, _ := jsonval.Decode(event.Updates) // cannot fail: the engine has just encoded them
		body.Updates = mask("", updates)
	case api.EventCancellation:
		body.Escaped = true
	}
	return body
}

var (
	secretKey   = regexp.MustCompile(`(?i)secret|token|password|authorization|api_key|credential`)
	secretValue = regexp.MustCompile(`^sk-|^Bearer |BEGIN PRIVATE KEY`)
)

// mask hides likely secrets in a value, because clients tend to log events. It changes maps and slices in place.
// A number is left alone whatever its key, since it is most likely a count of tokens.
func mask(key string, value any) any {
	_, isNumber := value.(json.Number)
	text, _ := value.(string)
	if (secretKey.MatchString(key) && !isNumber) || secretValue.MatchString(text) {
		return api.RedactedMark
	}

	switch value := value.(type) {
	case string:
		return secret.Mask(value, api.RedactedMark)
	case map[string]any:
		for name, member := range value {
			value[name] = mask(name, member)
		}
	case []any:
		for i, item := range value {
			value[i] = mask("", item)
		}
	}
	return value
}
