package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/fit"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/dialect/code"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// toolbox is the tools of one conversation.
type toolbox struct {
	Crew
	step      *run.Step
	readOnly  bool
	declared  []model.Tool
	workspace *files.Workspace
	local     map[string]files.Tool
	entries   map[string]*op.Entry
}

// writesOnly are of no use to an agent that may only read.
var writesOnly = []string{"memory_batch", "memory_lock"}

func (c Crew) toolbox(s *run.Step, reach graph.Reach) toolbox {
	t := toolbox{
		Crew: c, step: s, readOnly: reach.ReadOnly, local: map[string]files.Tool{}, entries: map[string]*op.Entry{},
		workspace: c.workspaceIn(s.Request().Folder),
	}
	for _, tool := range files.Tools() {
		if slices.Contains(reach.Tools, tool.Name) && (!reach.ReadOnly || !tool.Acts) {
			t.local[tool.Name], t.declared = tool, append(t.declared, model.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.Schema})
		}
	}
	for _, entry := range c.Registry.For(op.Agent) {
		if slices.Contains(reach.Tools, entry.Name) && !Origin(s, "").Bars(entry.Info) && (!reach.ReadOnly || !slices.Contains(writesOnly, entry.Name)) {
			t.entries[entry.Name], t.declared = entry, append(t.declared, model.Tool{Name: entry.Name, Description: entry.Description, Schema: entry.Published()})
		}
	}
	return t
}

func (c Crew) workspaceIn(folder string) *files.Workspace {
	return &files.Workspace{Roots: c.Roots(folder), Secrets: c.Secrets, KeyedDigest: c.KeyedDigest}
}

// Origin is who a step is when it calls an operation. With the same id, a change is made once.
func Origin(s *run.Step, id string) op.Origin {
	request := s.Request()
	return op.Origin{
		Role: op.Agent, Client: s.RunID(), Folder: request.Folder, Model: request.Model, DryRun: s.DryRun(),
		CallID: s.RunID() + "/" + id, Nesting: request.Nesting + 1,
		Run: s.RunID(), Barred: request.Barred, Environment: s.Environment(),
	}
}

// resultOf words a call for the model. Its value is true if something may have changed.
func resultOf(text string, changed bool, err error) run.Outcome {
	outcome := run.Outcome{Text: cmp.Or(text, "It returned nothing.")}
	if changed {
		outcome.Value = true
	}
	if err != nil {
		outcome.Text, outcome.Failed, outcome.Note = strings.TrimSpace(text+"\nError: "+err.Error()), true, textual.Shorten(err.Error(), 200)
	}
	return outcome
}

// effect is the value of a call's outcome, if the call was about one file. Its JSON is a stored format.
type effect struct {
	Changed bool        `json:"changed,omitempty"`
	Seen    *files.Seen `json:"seen,omitempty"`
}

func effectOf(outcome run.Outcome) (e effect) {
	if changed, isBool := outcome.Value.(bool); isBool {
		return effect{Changed: changed}
	}
	_ = json.Unmarshal(jsonval.Encode(outcome.Value), &e) // a value that was redacted leaves the file unread
	return e
}

// use makes a call. resumed says that it was begun before a pause or a restart.
func (t toolbox) use(ctx context.Context, call model.ToolCall, resumed bool) (run.Outcome, error) {
	if tool, isLocal := t.local[call.Name]; isLocal {
		return t.work(ctx, tool, call, resumed)
	}
	entry := t.entries[call.Name]
	if entry == nil {
		var names []string
		for _, tool := range t.declared {
			names = append(names, tool.Name)
		}
		return resultOf("", false, fmt.Errorf("you have no tool %.60q; you have %s", call.Name, cmp.Or(strings.Join(names, ", "), "none"))), nil
	}
	return t.callOperation(ctx, entry, call.Arguments)
}

// callOperation calls one of Mimir's operations, or reads a page of an earlier reply.
func (t toolbox) callOperation(ctx context.Context, entry *op.Entry, arguments json.RawMessage) (run.Outcome, error) {
	call, err := fit.NewCall(t.Registry, entry, arguments)
	if err != nil {
		return resultOf("", false, err), nil
	}
	call.MarkCuts = true
	if call.PageToken != "" {
		page, err := call.Page()
		return resultOf(page.Text, false, err), nil
	}
	path, _ := t.step.Acted()
	from := Origin(t.step, path)
	from.ReadOnly = t.readOnly
	from.Barred = slices.Concat(from.Barred, sweeping)
	if entry.Name == api.RunCodeTool {
		return t.runScript(ctx, from, path, call)
	}
	reply, err := entry.Invoke(ctx, from, arguments)
	if err != nil {
		return refusalOf(call, err), nil
	}
	return resultOf(call.Fit(reply).Text, entry.Changes, nil), nil
}

// refusalOf is resultOf for an error that may be too long for a model.
func refusalOf(call fit.Call, err error) run.Outcome {
	outcome := resultOf("", false, err)
	if len(outcome.Text) > fit.MaxBytes {
		outcome.Text = call.Fit(op.AsError(err, op.CodeInternal)).Text
	}
	return outcome
}

// sweeping are the operations that erase for good or wholesale, which an agent has neither as tools, nor in the
// scripts and runs that it starts.
var sweeping = []string{"memory_clear", "mem_delete", "mem_merge_projects", "remove_folder"}

// runScript runs none twice: one that was cut off is reported as that, and the model decides.
func (t toolbox) runScript(ctx context.Context, from op.Origin, path string, call fit.Call) (run.Outcome, error) {
	var in code.Arguments
	if err := op.DecodeArguments(call.Arguments, call.Tool.Input(), &in); err != nil {
		return resultOf("", false, err), nil
	}
	if err := t.step.Act(ctx); err != nil {
		return run.Outcome{}, err
	}
	detail, err := t.Scripts.Run(ctx, from, script.Order{ScriptOrder: in.Order(), RunID: t.step.RunID(), Step: path})
	if err != nil {
		return refusalOf(call, err), nil
	}
	result := code.ResultOf(detail)
	reply := call.Fit(result)
	outcome := resultOf(strings.TrimSpace(reply.Text+"\n"+reply.Aside), result.Success, nil)
	outcome.Failed, outcome.Note = result.Failed(), textual.Shorten(result.Error, 200)
	return outcome, nil
}

const cutOff = "an earlier try of this call was cut off, and may have had its effect"

// work uses a workspace tool, once the operator agrees where that is needed.
func (t toolbox) work(
	ctx context.Context, tool files.Tool, call model.ToolCall, resumed bool,
) (run.Outcome, error) {
	_, tries := t.step.Acted()
	refused := func(err error) (run.Outcome, error) {
		if tries > 0 {
			err = fmt.Errorf("%w (%s)", err, cutOff)
		}
		return resultOf("", false, err), nil
	}
	action, err := tool.Prepare(t.workspace, call.Arguments)
	// A call that is resumed may have an approval pending, which a refusal here would leave behind.
	if err == nil && action.Check != nil && (!resumed || tries > 0) {
		err = action.Check()
	}
	if err != nil {
		return refused(err)
	}
	remark := ""
	if tries > 0 || (tool.Acts || action.Secret) && !slices.Contains(t.Allowed, tool.Name) {
		if t.Decide == nil {
			return refused(errors.New("this needs the operator's approval, and no operator can be reached here"))
		}
		a, err := t.Decide(ctx, t.step, t.question(ctx, tool.Name, action))
		if err != nil {
			return run.Outcome{}, err
		}
		if a.Status != api.ApprovalApproved {
			return refused(errors.New(strings.TrimSpace("the operator denied this. " + a.Note)))
		}
		// It is what was approved that is done, after the same checks.
		if action, remark, err = t.approved(tool, a); err != nil {
			return refused(err)
		}
	}
	return t.perform(ctx, tool, action, remark)
}

// perform makes a call that needs no more approval. The remark goes before its result.
func (t toolbox) perform(
	ctx context.Context, tool files.Tool, action files.Action, remark string,
) (run.Outcome, error) {
	if tool.Acts {
		if err := t.step.Act(ctx); err != nil {
			return run.Outcome{}, err
		}
	}
	t.workspace.Environment = t.environment(t.step.Environment()) // a resume may have brought one
	text, err := action.Do(ctx)
	if err != nil && t.lacksEnvironment(tool.Name) {
		remark += minimalNotice + "\n"
	}
	if err != nil && tool.Name != "run_terminal_cmd" && tool.Name != "web_search" { // whose output says why
		text = ""
	}
	outcome := resultOf(remark+text, tool.Acts, err)
	seen, known := t.workspace.LastSeen(action.File)
	if !known {
		return outcome, nil
	}
	outcome.Value, err = jsonval.Decode(jsonval.Encode(effect{Changed: tool.Acts && err == nil, Seen: &seen}))
	return outcome, err
}

func (t toolbox) approved(tool files.Tool, a api.Approval) (action files.Action, remark string, err error) {
	arguments := a.Value
	if a.Edited != nil {
		arguments, remark = a.Edited, "The operator changed the arguments to "+string(a.Edited)+"\n"
	}
	if a.Note != "" {
		remark += "The operator's note: " + a.Note + "\n"
	}
	action, err = tool.Prepare(t.workspace, arguments)
	if err == nil && a.Edited == nil && jsonval.Pretty(api.InputOf(action.Arguments)) != jsonval.Pretty(api.InputOf(a.Value)) {
		err = errors.New("the path leads elsewhere than when it was approved; call again")
	}
	return action, remark, err
}

// Vet refuses an edit of a tool's arguments or of a task list that would only fail once it is approved.
func (c Crew) Vet(a api.Approval, edited json.RawMessage) (err error) {
	if a.Ask == nil {
		if _, notTasks := graph.CompileTasks(a.Value); notTasks == nil {
			_, err = graph.CompileTasks(edited)
		}
	}
	for _, tool := range files.Tools() {
		if a.RunID != "" && a.Ask != nil && a.Ask.Tool == tool.Name {
			err = c.workspaceIn(a.Ask.Folder).Validate(tool, edited)
		}
	}
	if err != nil {
		return op.Errorf(op.CodeInvalidParams, "the edit was not approved: %v", err)
	}
	return nil
}

func (t toolbox) question(ctx context.Context, tool string, action files.Action) approval.Question {
	path, tries := t.step.Acted()
	ask := &api.Ask{Kind: api.AskPermission, Agent: t.step.Path(), Tool: tool, Editable: true, Again: tries > 0}
	if open := t.workspace.Open; len(open) > 0 {
		place, _ := t.Memory.Place(ctx, op.Origin{Folder: open[0]}, "") // with no project it is still asked
		ask.Folder, ask.Home, ask.Project = open[0], t.Memory.Home(open[0]), place.Project
	}
	request := store.Request{Question: "Allow " + tool + "?", Value: action.Arguments, Allowed: []string{graph.Approve, graph.Reject}, Ask: ask}
	if action.Secret {
		request.Question = "Let it read what may hold secrets? They would go to the model and into the run's log."
	}
	if ask.Again {
		path, request.Question = fmt.Sprint(path, "~", tries), "Do this again? It was cut off when Mimir stopped, and may have had its effect."
	}
	if t.lacksEnvironment(tool) {
		request.Question += " " + minimalNotice
	}
	return approval.Question{RunID: t.step.RunID(), Step: path, Request: request}
}

func (t toolbox) lacksEnvironment(tool string) bool {
	return tool == "run_terminal_cmd" && t.step.Environment() == nil
}
