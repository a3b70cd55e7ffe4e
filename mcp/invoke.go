package mcp

import (
	"context"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/fit"
	"mimir/engine/op"
	"mimir/mcp/rest"
)

// pctxClient is the name under which a pctx makes the calls of its scripts.
const pctxClient = "pctx-client"

// invoke answers a call with both a text and structured content. Each is complete, since no client gives its model
// both: Claude Code and Codex give the structured content, and Gemini CLI and OpenCode the text.
func (s *Server) invoke(
	ctx context.Context, entry *op.Entry, from op.Origin, arguments json.RawMessage, record rest.CallRecorder,
) *sdk.CallToolResult {
	end := func(error) {}
	if from.Role == op.Agent {
		end = record(from, entry.Name)
	}

	call, err := s.newCall(entry, from, arguments)
	var (
		reply  fit.Reply
		failed bool
	)
	if err == nil {
		reply, failed, err = runCall(ctx, call, from)
	}
	end(err)
	if err != nil {
		reply = call.Fit(s.errorReply(entry, err))
	}

	result := &sdk.CallToolResult{IsError: failed || err != nil}
	result.Content = []sdk.Content{&sdk.TextContent{Text: reply.Text}}
	if reply.Aside != "" {
		result.Content = append(result.Content, &sdk.TextContent{Text: reply.Aside})
	}
	if entry.Role == op.Agent && !entry.TextOnly { // the console reads only the text, so it needs no copy
		result.StructuredContent = json.RawMessage(reply.JSON)
	}
	return result
}

// newCall prepares a call. Replies are cut to fit a model's context, except where no model reads them:
// for the operator, a hook, or a script in a pctx.
func (s *Server) newCall(entry *op.Entry, from op.Origin, arguments json.RawMessage) (fit.Call, error) {
	if from.Role == op.Operator || !entry.IsForModels() || from.Client == pctxClient {
		return fit.Call{Tool: entry, Arguments: arguments, Extent: op.Extent{Full: true}}, nil
	}
	return fit.NewCall(s.options.Registry, entry, arguments)
}

// runCall invokes the operation, or returns a further page of an earlier reply.
// failed means that the call succeeded, and its reply reports on work that failed, such as a run.
func runCall(ctx context.Context, call fit.Call, from op.Origin) (reply fit.Reply, failed bool, err error) {
	if call.PageToken != "" {
		reply, err = call.Page()
		return reply, false, err
	}
	value, err := call.Tool.Invoke(ctx, from, call.Arguments)
	if err != nil {
		return fit.Reply{}, false, err
	}
	outcome, isOutcome := value.(op.Outcome)
	return call.Fit(value), isOutcome && outcome.Failed(), nil
}

// errorReply returns an error in the form that the operation gives to its callers.
func (s *Server) errorReply(entry *op.Entry, err error) any {
	refusal := op.AsError(err, op.CodeInternal)
	s.options.Log.Debug("a call was refused", "op", entry.Name, "code", refusal.Code)
	if entry.Refusal != nil {
		return entry.Refusal(refusal)
	}
	return refusal
}
