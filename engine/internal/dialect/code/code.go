// Package code holds the tools of code mode. The tool that runs a script keeps the name that it has in M.I.M.I.R.
package code

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/script"
	"mimir/engine/op"
)

// Arguments is what a model gives to run a script.
type Arguments struct {
	Code     string          `json:"code,omitempty" jsonschema:"TypeScript. Top-level await and return work, as does async function run()."`
	Template string          `json:"template,omitempty" jsonschema:"A saved script to run instead."`
	Input    json.RawMessage `json:"input,omitempty" jsonschema:"Any JSON, for the global input."`
	ID       string          `json:"execution_id,omitempty" jsonschema:"To wait for a script still running."`
}

// Request returns the request to run the script that the arguments describe.
func (in Arguments) Request() api.RunScriptRequest {
	return api.RunScriptRequest{Source: in.Code, Template: in.Template, Input: string(in.Input)}
}

type declareArguments struct {
	Functions []string `json:"functions,omitempty"`
}

type declarations struct {
	Declarations string `json:"text"`
}

func (d declarations) Text() string { return d.Declarations }

// Register adds the tools. They are hidden while code mode is off.
func Register(r *op.Registry, runner *script.Runner) {
	t := tools{runner: runner}
	op.Handle(r, op.Op[Arguments, Result]{
		Name:        api.RunCodeTool,
		Toolset:     api.ToolsetCode,
		Role:        op.Agent,
		Changes:     true,
		Destructive: true,
		OpenWorld:   true,
		Hidden:      runner.Off,
		Description: "Run one script in place of three or more tool calls; only what it returns comes back. " +
			"Each of Mimir's tools is an async function, " +
			`such as Mimir.memoryNode({operation: "add", properties: {title}}); ` + api.FunctionsTool + " declares them. " +
			"It has no other I/O or imports. If it throws, its memory writes are undone.",
		Result: "result",
		Refusal: func(err *op.Error) any {
			return Result{Status: string(api.ScriptFailed), Error: err.Message, Code: err.Code}
		},
	}, t.run)

	op.Handle(r, op.Op[declareArguments, declarations]{
		Name:    api.FunctionsTool,
		Toolset: api.ToolsetCode,
		Role:    op.Agent,
		Hidden:  runner.Off,
		Description: "Declare some functions of " + api.RunCodeTool +
			" in TypeScript. With none named, list them all and the templates.",
	}, t.declare)
}

type tools struct{ runner *script.Runner }

// run starts a script and waits for it. If an execution_id is given, it only waits for that execution.
func (t tools) run(ctx context.Context, from op.Origin, in Arguments) (Result, error) {
	executionID := in.ID
	if executionID == "" {
		started, err := t.runner.Start(ctx, from, script.Request{RunScriptRequest: in.Request()})
		if err != nil {
			return Result{}, err
		}
		executionID = started.ID
	}

	ctx, cancel := context.WithTimeout(ctx, dialect.DefaultWait)
	defer cancel()
	detail, err := t.runner.Wait(ctx, executionID)
	return ResultOf(detail), err
}

// declare returns the TypeScript declarations of the named functions, or else a list of all functions and templates.
func (t tools) declare(ctx context.Context, _ op.Origin, in declareArguments) (declarations, error) {
	text, err := t.runner.Describe(ctx, in.Functions)
	if err != nil || len(in.Functions) > 0 {
		return declarations{Declarations: text}, err
	}
	templates, err := t.runner.Templates(ctx)
	text += "\n\nTemplates:"
	for _, s := range templates {
		text += "\n" + s.Name + ": " + api.Headline(s.Source)
	}
	return declarations{Declarations: text}, err
}

// Result is the reply that a model gets about one execution of a script.
type Result struct {
	Success   bool            `json:"success"`
	Status    string          `json:"status"`
	ID        string          `json:"execution_id,omitempty"`
	Value     json.RawMessage `json:"result,omitempty"`
	Error     string          `json:"error,omitempty"`
	Code      string          `json:"error_code,omitempty"`
	Stdout    string          `json:"stdout,omitempty"`
	Stderr    string          `json:"stderr,omitempty"`
	Checked   api.Checked     `json:"checked,omitempty"`
	Notice    string          `json:"notice,omitempty"`
	Calls     int             `json:"calls"`
	Undone    int             `json:"undone,omitempty"`
	NotUndone []string        `json:"not_undone,omitempty"`
	Saved     int             `json:"tokens_saved_estimate"`
}

// ResultOf returns the reply for an execution.
// It leaves out the script's tool calls, since keeping those out of the model's context is the point of a script.
func ResultOf(detail api.ScriptDetail) Result {
	return Result{
		Success:   detail.Status == api.ScriptCompleted,
		Status:    string(detail.Status),
		ID:        detail.ID,
		Value:     detail.Value,
		Error:     detail.Message,
		Code:      detail.ErrorCode,
		Stdout:    detail.Output(false),
		Stderr:    detail.Output(true),
		Checked:   detail.Checked,
		Notice:    detail.Notice,
		Calls:     detail.CallCount,
		Undone:    detail.Undone,
		NotUndone: detail.NotUndone,
		Saved:     detail.Saved(),
	}
}

// Failed implements op.Outcome.
func (r Result) Failed() bool { return r.Status == string(api.ScriptFailed) }

// Text implements op.Outcome. The text of a script that completed is only the JSON of its result.
func (r Result) Text() string {
	switch {
	case r.Failed():
		trace := api.ScriptTrace{Undone: r.Undone, NotUndone: r.NotUndone}
		return joinLines("PCTX execution failed: "+r.Error, trace.DescribeRollback(), r.notes())
	case !r.Success:
		return fmt.Sprintf("The script is still running. Call again with only execution_id %q.", r.ID)
	}
	return cmp.Or(api.Indented(r.Value), "null")
}

// Aside implements op.Outcome.
func (r Result) Aside() string {
	if r.Failed() {
		return ""
	}
	return r.notes()
}

func (r Result) notes() string {
	labelled := func(label, text string) string {
		if text == "" {
			return ""
		}
		return label + ":\n" + text
	}
	return joinLines(labelled("Console", r.Stdout), labelled("Console errors", r.Stderr), r.Notice, r.Checked.Sentence())
}

// joinLines joins the lines that are not empty.
func joinLines(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
