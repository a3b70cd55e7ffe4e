// Package fit makes the reply of a tool fit the model that reads it. Each part that is left out is listed with
// the call that reads it: a call of the same tool with a page_token. The MCP server and Mimir's own agents both use
// this package.
package fit

import (
	"encoding/json"
	"math"
	"strings"

	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// MaxBytes is the most that a model reads of a reply. Claude Code puts a reply of some 50 KB in a file, and Codex
// cuts one of 48,000 characters.
const MaxBytes = 24_000

// maxEchoedBytes bounds an argument that is repeated in the call for a page.
const maxEchoedBytes = 100

const omittedNote = "This reply was shortened. Each call in omitted returns the rest of its path as page, " +
	"and does not run the tool again."

// Reply is a reply in both of its forms. A client gives its model either the JSON, or the text and the aside.
type Reply struct {
	JSON, Text, Aside string
}

// Whole returns all of a reply.
func Whole(value any) Reply {
	reply := Reply{JSON: string(jsonval.Encode(value))}
	reply.Text = reply.JSON
	if prose, isProse := value.(op.Prose); isProse {
		reply.Text = prose.Text()
	}
	if outcome, isOutcome := value.(op.Outcome); isOutcome {
		reply.Aside = outcome.Aside()
	}
	return reply
}

// Call is a model's call of a tool.
type Call struct {
	Pages     *op.Pages
	Tool      *op.Entry
	Arguments json.RawMessage
	op.Extent
	// MarkCuts puts an ellipsis at each cut through a string. A reply that will be stored needs that for redaction.
	MarkCuts bool
}

// NewCall reads from the arguments how much of the reply is wanted. The call is usable even with an error.
func NewCall(registry *op.Registry, tool *op.Entry, arguments json.RawMessage) (Call, error) {
	extent, err := op.ExtentOf(arguments)
	return Call{Pages: &registry.Pages, Tool: tool, Arguments: arguments, Extent: extent}, err
}

// Fit returns what the model reads of the tool's reply, or of its refusal.
func (c Call) Fit(value any) Reply {
	if c.Full {
		return Whole(value)
	}
	if repeating, repeats := value.(op.Repeating); repeats {
		value = repeating.WithoutRepeats()
	}
	reply := Whole(value)
	if len(reply.JSON) > MaxBytes {
		reply.JSON = c.shorten(reply.JSON)
	}
	if len(reply.Text)+len("\n")+len(reply.Aside) > MaxBytes {
		reply.Text = reply.JSON
		reply.Aside = ""
	}
	return reply
}

func (c Call) shorten(whole string) string {
	if whole[0] != inObject {
		whole = `{"result":` + whole + "}" // the list of omissions needs an object to go in
	}
	cutter := c.newCutter(whole)
	cutter.result = c.Tool.Result
	members := op.Span{Start: 1, End: len(whole) - 1, Kind: inObject}
	shown := cutter.cut(members, "", MaxBytes-len(omissionsSuffix(nil)))
	return c.withOmissions(shown, cutter)
}

// Page returns the part of an earlier reply that the call's token stands for.
func (c Call) Page() (Reply, error) {
	whole, span, found := c.Pages.Read(c.Tool.Name, c.PageToken)
	if !found {
		return Reply{}, c.unknownToken()
	}
	page, isStuck := c.page(whole, span)
	if isStuck {
		span.Kind = asText
		page, _ = c.page(whole, span)
	}
	return Reply{JSON: page, Text: page}, nil
}

// page returns the JSON of a page. isStuck says that nothing at the start of the span can be shown or cut.
func (c Call) page(whole string, span op.Span) (page string, isStuck bool) {
	name := "page"
	if span.Kind == asText {
		name = "page_as_json"
	}
	opening := `{"ok":true,"` + name + `":`
	room := MaxBytes - len(opening) - len("}") - len(omissionsSuffix(nil))
	if c.Full {
		room = math.MaxInt32
	}

	cutter := c.newCutter(whole)
	shown := cutter.cut(span, "/"+name, room)
	if len(cutter.omittedSpans) > 0 && cutter.omittedSpans[0] == span {
		return "", true
	}
	return c.withOmissions(opening+shown+"}", cutter), false
}

func (c Call) unknownToken() error {
	advice := "call again without page_token"
	if c.Tool.Changes {
		advice = "a call without page_token would run the tool again, so first look for a read-only tool, " +
			"such as graph_run_wait for a run"
	}
	return op.Errorf(op.CodeInvalidParams, "no reply of %s has the page_token %.40q, so nothing was done. A reply is "+
		"held for up to 30 minutes, and not across a restart or a redaction; %s", c.Tool.Name, c.PageToken, advice)
}

// omission describes the end of a value, which was left out.
type omission struct {
	Path  string   `json:"path"`
	Bytes int      `json:"bytes"`
	Call  pageCall `json:"call"`
}

type pageCall struct {
	Name      string         `json:"name"`
	Arguments map[string]any `json:"arguments"`
}

// omissionsSuffix returns the end of a reply that has omissions.
func omissionsSuffix(omitted []omission) string {
	return `,"omitted":` + string(jsonval.Encode(omitted)) + `,"omitted_note":"` + omittedNote + `"}`
}

func (c Call) newCutter(whole string) *cutter {
	longest := omission{Bytes: math.MaxInt32, Call: c.callFor(strings.Repeat("0", op.MaxTokenBytes))}
	cutter := &cutter{json: whole, omissionBytes: len(jsonval.Encode(longest))}
	if c.MarkCuts {
		cutter.mark = cutMark
	}
	return cutter
}

// withOmissions adds to an object what the cutter left out of it.
func (c Call) withOmissions(object string, cutter *cutter) string {
	if len(cutter.omittedSpans) == 0 {
		return object
	}
	var omitted []omission
	for i, token := range c.Pages.Hold(c.Tool.Name, cutter.json, cutter.omittedSpans) {
		rest := cutter.omittedSpans[i]
		omitted = append(omitted, omission{
			Path:  cutter.omittedPaths[i],
			Bytes: rest.End - rest.Start,
			Call:  c.callFor(token),
		})
	}
	if object == "{}" {
		return "{" + strings.TrimPrefix(omissionsSuffix(omitted), ",")
	}
	return strings.TrimSuffix(object, "}") + omissionsSuffix(omitted)
}

// blanks has an empty value of each type of a schema.
var blanks = map[string]any{
	"string": "", "integer": 0, "number": 0, "boolean": false, "array": []any{}, "object": map[string]any{},
}

// callFor returns the call for a page. It has the tool's required arguments, since some clients insist on them.
func (c Call) callFor(token string) pageCall {
	var given map[string]json.RawMessage
	_ = json.Unmarshal(c.Arguments, &given) // blanks stand in for what cannot be read
	arguments := map[string]any{"page_token": token}
	schema := c.Tool.Input()
	for _, name := range schema.Required {
		arguments[name] = blanks[schema.Properties[name].Type]
		if value := given[name]; value != nil && len(value) <= maxEchoedBytes {
			arguments[name] = value
		}
	}
	return pageCall{Name: c.Tool.Name, Arguments: arguments}
}
