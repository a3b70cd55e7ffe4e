// Package code is the tools of code mode, the first of which keeps M.I.M.I.R's name.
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
	Template string          `json:"template,omitempty" jsonschema:"A kept script to run instead."`
	Input    json.RawMessage `json:"input,omitempty" jsonschema:"Any JSON, for the global input."`
	ID       string          `json:"execution_id,omitempty" jsonschema:"To wait for one that was still running."`
}

// Order is what they ask for.
func (in Arguments) Order() api.ScriptOrder {
	return api.ScriptOrder{Source: in.Code, Template: in.Template, Input: string(in.Input)}
}

type wanted struct {
	Functions []string `json:"functions,omitempty"`
}

type declarations struct {
	Declarations string `json:"text"`
}

func (d declarations) Text() string { return d.Declarations }

// Register adds the tools. While code mode is off they are shown to nobody.
func Register(r *op.Registry, runner *script.Runner) {
	op.Handle(r, op.Op[Arguments, Result]{
		Name: api.RunCodeTool, Toolset: api.ToolsetCode, Role: op.Agent, Changes: true, Destructive: true, OpenWorld: true, Hidden: runner.Off,
		Description: "Run one script in place of three or more tool calls; only what it returns comes back. Each of Mimir's tools is an async function, " +
			`such as Mimir.memoryNode({operation: "add", properties: {title}}); ` + api.FunctionsTool + " declares them. " +
			"It has no files, network or imports. If it throws, its memory writes are undone.",
		Result: "result",
		Refusal: func(err *op.Error) any {
			return Result{Status: string(api.ScriptFailed), Error: err.Message, Code: err.Code}
		},
	}, func(ctx context.Context, from op.Origin, in Arguments) (Result, error) {
		if in.ID == "" {
			started, err := runner.Start(ctx, from, script.Order{ScriptOrder: in.Order()})
			if in.ID = started.ID; err != nil {
				return Result{}, err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, dialect.UsualWait)
		defer cancel()
		detail, err := runner.Wait(ctx, in.ID)
		return ResultOf(detail), err
	})
	op.Handle(r, op.Op[wanted, declarations]{
		Name: api.FunctionsTool, Toolset: api.ToolsetCode, Role: op.Agent, Hidden: runner.Off,
		Description: "Declare some functions of " + api.RunCodeTool + " in TypeScript. With none named, list them all and the templates.",
	}, func(ctx context.Context, _ op.Origin, in wanted) (declarations, error) {
		text, err := runner.Describe(in.Functions)
		if err != nil || len(in.Functions) > 0 {
			return declarations{text}, err
		}
		snippets, err := runner.Snippets(ctx)
		text += "\n\nTemplates:"
		for _, s := range snippets {
			text += "\n" + s.Name + ": " + api.Headline(s.Source)
		}
		return declarations{text}, err
	})
}

// Result is an execution as a model is told of it.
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

// ResultOf leaves out the calls, which are what a script spares its model.
func ResultOf(d api.ScriptDetail) Result {
	return Result{
		Success: d.Status == api.ScriptCompleted, Status: string(d.Status), ID: d.ID, Value: d.Value, Error: d.Message, Code: d.ErrorCode,
		Stdout: d.Output(false), Stderr: d.Output(true), Checked: d.Checked, Notice: d.Notice,
		Calls: d.CallCount, Undone: d.Undone, NotUndone: d.NotUndone, Saved: d.Saved(),
	}
}

// Failed implements op.Outcome.
func (r Result) Failed() bool { return r.Status == string(api.ScriptFailed) }

// Text implements op.Outcome. That of a script that completed is JSON and no more.
func (r Result) Text() string {
	switch {
	case r.Failed():
		return joined("PCTX execution failed: "+r.Error, api.ScriptTrace{Undone: r.Undone, NotUndone: r.NotUndone}.Aftermath(), r.notes())
	case !r.Success:
		return fmt.Sprintf("It is still running. Call again with only execution_id %q.", r.ID)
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
	return joined(labelled("Console", r.Stdout), labelled("Console errors", r.Stderr), r.Notice, r.Checked.Words())
}

func joined(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
