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
	ctx context.Context, entry *op.Entry, from op.Origin, arguments json.RawMessage, note rest.Noter,
) *sdk.CallToolResult {
	end := func(error) {}
	if from.Role == op.Agent {
		end = note(from, entry.Name)
	}
	call, err := s.callOf(entry, from, arguments)
	var (
		reply  fit.Reply
		failed bool
	)
	if err == nil {
		reply, failed, err = answer(ctx, call, from)
	}
	end(err)
	if err != nil {
		reply = call.Fit(s.refusalOf(entry, err))
	}
	result := &sdk.CallToolResult{IsError: failed || err != nil}
	result.Content = []sdk.Content{&sdk.TextContent{Text: reply.Text}}
	if reply.Aside != "" {
		result.Content = append(result.Content, &sdk.TextContent{Text: reply.Aside})
	}
	if entry.Role == op.Agent && !entry.TextOnly { // the console reads the text, and is spared the copy
		result.StructuredContent = json.RawMessage(reply.JSON)
	}
	return result
}

// callOf asks for the whole reply where no model reads it: for the operator, a hook, or a script in a pctx.
func (s *Server) callOf(entry *op.Entry, from op.Origin, arguments json.RawMessage) (fit.Call, error) {
	if from.Role == op.Operator || !entry.IsForModels() || from.Client == pctxClient {
		return fit.Call{Tool: entry, Arguments: arguments, Extent: op.Extent{Full: true}}, nil
	}
	return fit.NewCall(s.options.Registry, entry, arguments)
}

// answer also says whether the work that the reply reports on has failed.
func answer(ctx context.Context, call fit.Call, from op.Origin) (reply fit.Reply, failed bool, err error) {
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

func (s *Server) refusalOf(entry *op.Entry, err error) any {
	refusal := op.AsError(err, op.CodeInternal)
	s.options.Log.Debug("a call was refused", "op", entry.Name, "code", refusal.Code)
	if entry.Refusal != nil {
		return entry.Refusal(refusal)
	}
	return refusal
}
