package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

// mostHints is how often a model is told that its call was malformed.
const mostHints = 2

// conversation is one agent from its prompt to its answer.
type conversation struct {
	site
	// keyPrefix is what the keys of its parts start with.
	keyPrefix string
	request   model.Request
	tools     toolbox
	limiter   limiter
	callIDs   map[string]bool

	parts, turns, hints int
}

func (h site) newConversation(
	ctx context.Context, keyPrefix string, access graph.ToolAccess, request model.Request,
) (*conversation, error) {
	tools := h.toolbox(access)
	if err := tools.addOutsideTools(ctx); err != nil {
		return nil, err
	}
	request.Tools = tools.declared
	return &conversation{
		site: h, keyPrefix: keyPrefix, request: request, tools: tools,
		limiter: limiter{ToolAccess: access}, callIDs: map[string]bool{},
	}, nil
}

// setPreamble gives the conversation the preamble of a kind of agent.
func (c *conversation) setPreamble(kind, role string) (err error) {
	_, withCode := c.tools.operations[api.RunCodeTool]
	c.request.System, err = c.preamble(kind, role, withCode)
	// Told the folder's own path, small models make up others like it.
	if open := c.tools.workspace.Open; len(open) > 0 && len(c.tools.fileTools) > 0 {
		c.request.System += "\n\nGive paths relative to the working folder, which is \".\"."
		if len(open) > 1 {
			c.request.System += " Also open: " + strings.Join(open[1:], ", ")
		}
	}
	return err
}

// answer lets the model call tools until it says something without.
func (c *conversation) answer(ctx context.Context) (string, error) {
	defer c.tools.workspace.Close()
	for {
		text, calls, err := c.turn(ctx)
		if err != nil {
			return text, err
		}
		if calls == nil && !c.hintAtMalformedCall(text) {
			return text, nil
		}
		if c.hints > mostHints {
			return "", errLimit("%s wrote %d tool calls that could not be read; use a model that is better with tools",
				c.request.Model, c.hints)
		}
		for _, call := range calls {
			result, err := c.use(ctx, call)
			if err != nil {
				return "", err
			}
			c.add(model.Turn{Role: model.Result, Text: result, Tool: call.Name, CallID: call.ID})
		}
	}
}

// say gives a prompt to a model that has no tools, and returns its answer.
func (c *conversation) say(ctx context.Context, prompt string) (string, error) {
	if c.turns == 0 {
		c.request.Prompt = prompt
	} else {
		c.add(model.Turn{Role: model.User, Text: prompt})
	}
	answer, _, err := c.turn(ctx)
	return answer, err
}

func (c *conversation) add(turn model.Turn) { c.request.Turns = append(c.request.Turns, turn) }

func (c *conversation) nextKey() string {
	c.parts++
	return fmt.Sprint(c.keyPrefix, c.parts)
}

// hintAtMalformedCall tells the model what is wrong, and reports true, if it meant its answer as a call.
func (c *conversation) hintAtMalformedCall(text string) bool {
	_, fault := model.Recover(text, c.request.Tools)
	if fault != nil {
		c.hints++
		hint := fmt.Sprintf("That tool call was not made: %v. Write it again.", fault)
		c.add(model.Turn{Role: model.User, Text: hint})
	}
	return fault != nil
}

// turn calls the model once, and adds what it says to the conversation.
func (c *conversation) turn(ctx context.Context) (text string, calls []model.ToolCall, err error) {
	if err := c.limiter.beforeTurn(c.request); err != nil {
		return "", nil, err
	}
	c.turns++
	part := run.Part{Key: c.nextKey(), Name: fmt.Sprint("turn ", c.turns), Kind: api.PartTurn, Model: c.request.Model}
	if turns := c.request.Turns; len(turns) == 0 {
		part.System = c.request.System
		part.Prompt = c.request.Prompt
	} else if last := turns[len(turns)-1]; last.Role == model.User {
		part.Prompt = last.Text
	}
	outcome, err := c.step.Part(ctx, part, func() (run.Outcome, error) { return c.ask(ctx) })
	if err == nil {
		err = json.Unmarshal(jsonval.Encode(outcome.Value), &calls)
	}
	var carried model.Carryover
	if json.Unmarshal(jsonval.Encode(outcome.Carryover), &carried) != nil { // as a redaction may leave it
		carried = model.Carryover{}
	}
	for i := range calls {
		calls[i].ID = c.callID(carried.Call(i).ID, fmt.Sprint(part.Key, "/", i))
	}
	c.limiter.afterTurn(c.request, outcome)
	c.add(model.Turn{Role: model.Assistant, Text: outcome.Text, Calls: calls, Carryover: carried})
	return outcome.Text, calls, err
}

// callID keeps the server's id, to which signed reasoning may refer, unless the server gave none or gave it before.
func (c *conversation) callID(given, position string) string {
	id := given
	if given == "" || c.callIDs[given] {
		id = model.ShortCallID(position)
	}
	c.callIDs[id] = true
	return id
}

func (c *conversation) ask(ctx context.Context) (outcome run.Outcome, err error) {
	reply, err := Ask(ctx, c.step, c.Models, c.request)
	if err != nil {
		return outcome, err
	}
	outcome.Text = reply.Answer
	if reply.Calls == nil {
		reply.Calls, _ = model.Recover(reply.Answer, c.request.Tools) // hintAtMalformedCall deals with a fault
		if reply.Calls != nil {
			outcome.Text = ""
			outcome.Note = "its calls were written as text"
		}
	}
	if carried := jsonval.Encode(reply.Carryover); string(carried) != "{}" {
		if outcome.Carryover, err = c.step.Decode(carried); err != nil {
			return outcome, err
		}
	}
	if reply.Calls != nil {
		outcome.Value, err = c.step.Decode(jsonval.Encode(reply.Calls))
	}
	return outcome, err
}

// use makes a call, and returns what the model is told. A call that fails is such a text too.
func (c *conversation) use(ctx context.Context, call model.ToolCall) (string, error) {
	if err := c.limiter.beforeCall(call); err != nil {
		return "", err
	}
	part := run.Part{Key: c.nextKey(), Name: call.Name, Kind: api.PartTool, Prompt: api.Display(call.Arguments)}
	part.Note = textual.Shorten(subjectOf(call), 160)
	if outsideTool, isKnown := c.tools.outsideTool(call.Name); isKnown {
		part.Name = outsideTool.Name
	} else if !slices.ContainsFunc(c.request.Tools, func(known model.Tool) bool { return known.Name == call.Name }) {
		part.Name = "unknown tool"
		part.Note = fmt.Sprintf("%.60s", call.Name)
	}
	replayed := true
	resumed := c.step.HasBegun(part.Key)
	outcome, err := c.step.Part(ctx, part, func() (run.Outcome, error) {
		replayed = false
		outcome, err := c.tools.use(ctx, call, resumed)
		if err == nil {
			outcome.Text += c.corrections(ctx)
		}
		return outcome, err
	})
	effect := effectOf(outcome)
	if effect.Seen != nil {
		// The log masks secrets. A model that now has a mark for a part of the file would write the mark over it.
		masked := replayed && strings.Contains(outcome.Text+string(call.Arguments), api.RedactedMark)
		if masked && effect.Seen.Digest != "" {
			effect.Seen.UnreadFrom = 1
		}
		c.tools.workspace.Remember(*effect.Seen)
	}
	result := outcome.Text + c.limiter.afterCall(call, outcome.Text, effect.Changed)
	if replayed && call.Name == files.CommandTool && strings.Contains(outcome.Text, files.InBackground) {
		result += "\n[It has ended since, when the run was held or Mimir stopped. Start it again if you need it.]"
	}
	return result, err
}

// corrections returns what has changed in the notes that this agent was given. It follows a call's result, and so is
// logged with that.
func (c *conversation) corrections(ctx context.Context) string {
	text, _ := c.Memory.Corrections(ctx, Origin(c.step, "")) // after a failure they keep until the next call
	if text == "" {
		return ""
	}
	return "\n\n" + text
}

// subjectOf returns what a call is about, such as its command or its file.
func subjectOf(call model.ToolCall) string {
	_, subject := api.InputOf(call.Arguments).Text(
		"command", "file_path", "target_file", "target_directory", "pattern",
		"search_term", "query", "operation", "template", "code")
	if call.Name == api.RunCodeTool {
		subject = api.Headline(subject)
	}
	return strings.TrimSpace(subject)
}
