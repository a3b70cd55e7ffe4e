package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/fit"
	"mimir/engine/graph"
	"mimir/engine/internal/dialect/code"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// toolbox is the tools of one conversation. It sends each call through the gate, and words the result for the model.
type toolbox struct {
	site
	access    graph.ToolAccess
	declared  []model.Tool
	workspace *files.Workspace
	// These hold what the agent may call, by the names that its model is given.
	outsideTools map[string]tool.Tool
	fileTools    map[string]tool.Tool
	operations   map[string]*op.Entry
}

// writeOnlyOperations are of no use to an agent that may only read.
var writeOnlyOperations = []string{"memory_batch", "memory_lock"}

// sweepingOperations erase for good or wholesale. An agent has them neither as tools, nor in the scripts and runs
// that it starts.
var sweepingOperations = []string{"memory_clear", "mem_delete", "mem_merge_projects", "remove_folder"}

func (h site) toolbox(access graph.ToolAccess) toolbox {
	box := toolbox{
		site: h, access: access, workspace: h.newWorkspace(),
		fileTools: map[string]tool.Tool{}, operations: map[string]*op.Entry{},
	}
	for _, fileTool := range box.workspace.Tools() {
		isUseless := access.ReadOnly && fileTool.Effect.IsIrreversible()
		if slices.Contains(access.Tools, fileTool.Name) && !isUseless {
			box.fileTools[fileTool.Name] = fileTool
			box.declare(fileTool)
		}
	}
	from := Origin(h.step, "")
	for _, entry := range h.Registry.For(op.Agent) {
		isUseless := access.ReadOnly && slices.Contains(writeOnlyOperations, entry.Name)
		if slices.Contains(access.Tools, entry.Name) && !isUseless && !from.IsBarredFrom(entry.Info) {
			box.operations[entry.Name] = entry
			box.declare(tool.OfOperation(entry))
		}
	}
	return box
}

func (t *toolbox) declare(offered tool.Tool) {
	declaration := model.Tool{Name: offered.Name, Description: offered.Description, Schema: offered.Schema()}
	t.declared = append(t.declared, declaration)
}

// Origin is who a step is when it calls a tool. Calls with the same id make their change once.
func Origin(step *run.Step, id string) op.Origin {
	request := step.Request()
	return op.Origin{
		Role: op.Agent, Client: step.RunID(), Run: step.RunID(), Step: step.Path(), CallID: step.RunID() + "/" + id,
		Session: request.Session, Folder: request.Folder, Model: request.Model, Environment: step.Environment(),
		DryRun: step.DryRun(), Barred: request.Barred, Nesting: request.Nesting + 1,
	}
}

// caller is the agent as the gate sees it, for the call that is under way.
func (t toolbox) caller() tool.Caller {
	path, _ := t.step.Interruptions()
	logIntent := func(ctx context.Context, _ tool.Tool, _ tool.Action) error { return t.step.Act(ctx) }
	return t.limited(tool.Caller{Origin: Origin(t.step, path), Allowed: t.Allowed, LogIntent: logIntent})
}

func (t toolbox) limited(caller tool.Caller) tool.Caller {
	caller.ReadOnly = t.access.ReadOnly
	caller.Barred = slices.Concat(caller.Barred, sweepingOperations)
	return caller
}

// use makes a call. isResumed says that the call was begun before a pause or a restart.
func (t toolbox) use(ctx context.Context, call model.ToolCall, isResumed bool) (run.Outcome, error) {
	if fileTool, isKnown := t.fileTools[call.Name]; isKnown {
		return t.useTool(ctx, fileTool, call.Arguments, isResumed)
	}
	if outsideTool, isKnown := t.outsideTool(call.Name); isKnown {
		return t.useTool(ctx, outsideTool, call.Arguments, isResumed)
	}
	if entry, isKnown := t.operations[call.Name]; isKnown {
		return t.useOperation(ctx, entry, call.Arguments)
	}
	var names []string
	for _, declared := range t.declared {
		names = append(names, declared.Name)
	}
	known := cmp.Or(strings.Join(names, ", "), "none")
	return failedOutcome("", fmt.Errorf("you have no tool %.60q; you have %s", call.Name, known)), nil
}

// useOperation calls one of Mimir's operations, or reads a page of an earlier reply.
func (t toolbox) useOperation(ctx context.Context, entry *op.Entry, arguments json.RawMessage) (run.Outcome, error) {
	call, err := fit.NewCall(t.Registry, entry, arguments)
	if err != nil {
		return failedOutcome("", err), nil
	}
	call.MarkCuts = true
	if call.PageToken != "" {
		page, err := call.Page()
		if err != nil {
			return failedOutcome(page.Text, err), nil
		}
		return outcomeOf(page.Text, false), nil
	}
	if entry.Name == api.RunCodeTool {
		return t.runScript(ctx, call)
	}

	result, err := tool.Call(ctx, t.caller(), tool.OfOperation(entry), arguments)
	if err != nil {
		return run.Outcome{}, err
	}
	if result.Failure != nil {
		return fittedFailure(call, result.Failure), nil //nolint:nilerr // the model reads the failure
	}
	return outcomeOf(call.Fit(result.Reply).Text, entry.Changes), nil
}

// runScript runs no script twice: one that was cut off is reported as that, and the model decides what to do.
func (t toolbox) runScript(ctx context.Context, call fit.Call) (run.Outcome, error) {
	tools, err := t.toolsOfScript(ctx, t.access.Has)
	if err != nil {
		return run.Outcome{}, err
	}
	scriptTool := tool.OfOperation(call.Tool)
	scriptTool.HonoursReadOnly = true // the script's own calls go through the gate
	scriptTool.Prepare = func(arguments json.RawMessage) (tool.Action, error) {
		return t.prepareScript(call.Tool, tools, arguments)
	}
	result, err := tool.Call(ctx, t.caller(), scriptTool, call.Arguments)
	if err != nil {
		return run.Outcome{}, err
	}
	if result.Failure != nil {
		return fittedFailure(call, result.Failure), nil //nolint:nilerr // the model reads the failure
	}

	detail, _ := result.Reply.(api.ScriptDetail)
	report := code.ResultOf(detail)
	reply := call.Fit(report)
	outcome := outcomeOf(strings.TrimSpace(reply.Text+"\n"+reply.Aside), report.Success)
	outcome.Failed = report.Failed()
	outcome.Note = textual.Shorten(report.Error, maxNoteLength)
	return outcome, nil
}

// prepareScript ties a script to the step, so that it ends when the step does.
func (t toolbox) prepareScript(entry *op.Entry, tools script.Tools, arguments json.RawMessage) (tool.Action, error) {
	var in code.Arguments
	if err := op.DecodeArguments(arguments, entry.Input(), &in); err != nil {
		return tool.Action{}, err
	}
	path, _ := t.step.Interruptions()
	request := script.Request{RunScriptRequest: in.Request(), RunID: t.step.RunID(), Step: path, Tools: tools}
	do := func(ctx context.Context, from op.Origin) (any, error) { return t.Scripts.Run(ctx, from, request) }
	return tool.Action{Arguments: arguments, Do: do}, nil
}

const cutOffNotice = "an earlier try of this call was cut off, and may have had its effect"

// useTool calls a tool of the workspace or of an outside server.
func (t toolbox) useTool(
	ctx context.Context, fileTool tool.Tool, arguments json.RawMessage, isResumed bool,
) (run.Outcome, error) {
	caller := t.limited(t.fileCaller(asker{site: t.site, name: t.step.Path(), isEditable: true}))
	caller.IsResumed = isResumed
	result, err := tool.Call(ctx, caller, fileTool, arguments)
	switch {
	case err != nil:
		return run.Outcome{}, err
	case result.WasMade:
		return t.fileOutcome(fileTool, result)
	case result.IsDryRun:
		return outcomeOf("[dry run] It was not called.", false), nil
	case caller.WasCutOff:
		return failedOutcome("", fmt.Errorf("%w (%s)", result.Failure, cutOffNotice)), nil
	}
	return failedOutcome("", result.Failure), nil
}

// fileOutcome words a call that was made, and keeps what the agent now knows of the call's file.
func (t toolbox) fileOutcome(fileTool tool.Tool, result tool.Result) (run.Outcome, error) {
	text := textForModel(result.Reply)
	mayHaveChanged := fileTool.Effect.IsIrreversible()
	outcome := outcomeOf(result.Remark+text, mayHaveChanged)
	if result.Failure != nil {
		remark := result.Remark
		if t.lacksEnvironment(fileTool.Name) {
			remark += minimalNotice + "\n"
		}
		if fileTool.Name != files.CommandTool && fileTool.Name != files.FetchTool { // whose output says what went wrong
			text = ""
		}
		value := outcome.Value
		outcome = failedOutcome(remark+text, result.Failure)
		outcome.Value = value
	}

	if mayHaveChanged && result.Failure == nil && result.File != "" {
		if err := t.place.NoteEdit(result.File); err != nil {
			return outcome, err
		}
	}

	seen, isKnown := t.workspace.LastSeen(result.File)
	if !isKnown {
		return outcome, nil
	}
	value, err := jsonval.Decode(jsonval.Encode(effect{Changed: mayHaveChanged && result.Failure == nil, Seen: &seen}))
	outcome.Value = value
	return outcome, err
}
