package outside

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/api"
	"mimir/engine/internal/tool"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Reply is what a tool returned.
type Reply struct {
	// Text is for a model.
	Text string
	// Value is for a node or a script. It is the structured result, or else the JSON in the text, or else the text.
	Value any
}

// MarshalJSON gives the value alone.
func (r Reply) MarshalJSON() ([]byte, error) { return jsonval.Encode(r.Value), nil }

func (s *server) forGate(listed listedTool) tool.Tool {
	name := s.name + "." + listed.name
	prepare := func(given json.RawMessage) (tool.Action, error) {
		arguments, err := checkArguments(given, listed.input)
		if err != nil {
			return tool.Action{}, op.Errorf(op.CodeInvalidParams, "the arguments do not fit %s: %v", name, err)
		}
		do := func(ctx context.Context, _ op.Origin) (any, error) { return s.call(ctx, listed.name, arguments) }
		return tool.Action{Arguments: arguments, Do: do}, nil
	}
	return tool.Tool{
		Name: name, Description: listed.description, Toolset: api.ToolsetAgents,
		Schema: func() *jsonschema.Schema { return listed.input }, Returns: listed.output,
		Effect: tool.ReachesOut, NeedsApproval: true, Prepare: prepare,
	}
}

// checkArguments spares the operator a question about a call that the server would refuse.
func checkArguments(given json.RawMessage, schema *jsonschema.Schema) (json.RawMessage, error) {
	arguments, err := tool.WithTypesOf(schema, given)
	if err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return arguments, nil //nolint:nilerr // a schema that Mimir cannot use leaves the check to the server
	}
	var value any
	if err := json.Unmarshal(arguments, &value); err != nil {
		return nil, err
	}
	if err := resolved.Validate(value); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return arguments, nil
}

// call sends a call once, whatever becomes of it. Each report of progress gives the server its timeout anew.
func (s *server) call(ctx context.Context, name string, arguments json.RawMessage) (Reply, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return Reply{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.config.Timeout, func() { cancel(errSilent) })
	defer silence.Stop()
	token := rand.Text()
	c.progress.Store(token, func() { silence.Reset(s.config.Timeout) })
	defer c.progress.Delete(token)

	request := &sdk.CallToolParams{Name: name, Arguments: arguments}
	request.SetProgressToken(token)
	result, err := c.session.CallTool(ctx, request)
	if isRefusal(err) {
		c.isListStale.Store(true) // the tool may be gone
	}
	if wasTurnedAway(err) {
		return Reply{}, s.explain(ctx, c, "was sent the call", err)
	}
	if err != nil {
		failure := s.explain(ctx, c, "was sent the call, which may have had its effect", err)
		if op.HasCode(failure, api.CodeServerFailed) {
			failure = op.Errorf(api.CodeCallCutOff, "%v", failure)
		}
		return Reply{}, failure
	}
	return replyOf(result)
}

// wasTurnedAway reports that the server answered that it did not take a call. After any other error, such as an
// internal one, the tool may have done some of its work.
func wasTurnedAway(err error) bool {
	codes := []int64{
		jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams,
	}
	answer, isAnswer := errors.AsType[*jsonrpc.Error](err)
	return isAnswer && slices.Contains(codes, answer.Code)
}

func replyOf(result *sdk.CallToolResult) (Reply, error) {
	var pieces []string
	for _, content := range result.Content {
		pieces = append(pieces, textOf(content))
	}
	reply := Reply{Text: strings.Join(pieces, "\n")}
	structured := jsonval.Encode(result.StructuredContent)
	switch {
	case len(reply.Text) > jsonval.MaxBytes || len(structured) > jsonval.MaxBytes:
		return Reply{}, op.Errorf(op.CodeTooLarge, "the call was made, but its result is over the limit of 4 MiB")
	case result.IsError:
		return Reply{}, op.Errorf(api.CodeServerFailed, "%.4000s", reply.Text)
	}

	reply.Value = valueInText(reply.Text)
	if result.StructuredContent == nil {
		return reply, nil
	}
	if reply.Text == "" {
		reply.Text = string(structured)
	}
	// The client rounds the numbers of a structured result. A text that says the same has them exactly.
	if jsonval.Text(rounded(reply.Value)) == jsonval.Text(result.StructuredContent) {
		return reply, nil
	}
	if mayBeRounded(result.StructuredContent) {
		return Reply{}, op.Errorf(api.CodeCallCutOff,
			"the call was made, but its result has an integer past 2^53, which cannot be read exactly")
	}
	reply.Value = result.StructuredContent
	return reply, nil
}

// valueInText returns the object or the array that a text is, or else the text.
func valueInText(text string) any {
	if strings.IndexAny(strings.TrimSpace(text), "{[") != 0 {
		return text
	}
	value, err := jsonval.Decode([]byte(text))
	if err != nil {
		return text
	}
	return value
}

func rounded(exact any) (value any) {
	_ = json.Unmarshal(jsonval.Encode(exact), &value) // a number that is too large leaves it unequal
	return value
}

func mayBeRounded(value any) bool {
	const exactUpTo, exponentFrom = 1 << 53, 1e21
	switch value := value.(type) {
	case float64:
		size := max(value, -value)
		return size >= exactUpTo && size < exponentFrom
	case []any:
		return slices.ContainsFunc(value, mayBeRounded)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), mayBeRounded)
	}
	return false
}

// textOf names a piece of content that is not text.
func textOf(content sdk.Content) string {
	leftOut := func(mediaType string, data []byte) string {
		return fmt.Sprintf("[%d bytes of %.100s are left out, since Mimir passes on only text]", len(data), mediaType)
	}
	switch content := content.(type) {
	case *sdk.TextContent:
		return content.Text
	case *sdk.ImageContent:
		return leftOut(content.MIMEType, content.Data)
	case *sdk.AudioContent:
		return leftOut(content.MIMEType, content.Data)
	case *sdk.ResourceLink:
		return content.Name + ": " + content.URI
	case *sdk.EmbeddedResource:
		if resource := content.Resource; resource != nil && resource.Blob != nil {
			return leftOut(resource.MIMEType, resource.Blob)
		} else if resource != nil {
			return resource.Text
		}
	}
	return "[content of an unknown kind is left out]"
}
