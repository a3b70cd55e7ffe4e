package script

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/internal/tool"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// longest leaves time for the agents that a script starts, and for their approvals.
	longest = time.Hour
	// The trace keeps keptBytes of each argument and result. Once it has traceBytes in all, it keeps keptAfter.
	keptBytes  = 32 << 10
	traceBytes = 4 << 20
	keptAfter  = 200
	// bytesPerToken is usual for JSON and code, and framingTokens is about what the framing of a call takes.
	bytesPerToken = 3.5
	framingTokens = 20
)

// execution is a script that is running. It is the sandbox's host.
type execution struct {
	runner *Runner
	asked  Request
	from   op.Origin
	cancel context.CancelCauseFunc
	done   chan struct{}

	changed op.Signal

	// mu guards the fields below. Change them through update, which wakes the watchers.
	mu     sync.Mutex
	record store.Script
	trace  api.ScriptTrace
	kept   int
	runs   []string // that it has started
	// outdated says that a redaction came meanwhile, which storing the trace could undo.
	outdated bool
}

func (e *execution) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	e.changed.Notify()
}

func (e *execution) detail() api.ScriptDetail {
	e.mu.Lock()
	defer e.mu.Unlock()
	detail := api.ScriptDetail{Script: e.record, ScriptTrace: e.trace, Revision: e.changed.Revision()}
	detail.Calls = slices.Clone(e.trace.Calls)
	if detail.Status == store.ScriptRunning {
		detail.TookMS = time.Since(detail.CreatedAt).Milliseconds()
	}
	return detail
}

func (e *execution) run(ctx context.Context) {
	tooLong := op.Errorf(api.CodeScriptLimit, "the script passed the limit of an hour")
	timed, cancel := context.WithTimeoutCause(ctx, longest, tooLong)
	defer cancel()
	result, failure := e.execute(timed)
	e.asked.Tools.Close()
	if jsonval.IsTooDeep(result) {
		result = nil
		failure = op.Errorf(op.CodeTooLarge, "the result is over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	if failure == nil {
		failure = e.checkNumbers(result)
	}
	e.dealWithRuns(context.WithoutCancel(ctx), failure)
	e.update(func() {
		e.record.TookMS = time.Since(e.record.CreatedAt).Milliseconds()
		read := len(result) + len(e.trace.Output(false)) + len(e.trace.Output(true))
		if e.trace.Checked != api.CheckedByPctx { // whose calls are not seen
			e.record.ScriptTokens = tokens(len(e.asked.Source) + len(e.asked.Input) + read)
		}
		if failure != nil { // its work is not done
			e.record.DirectTokens = 0
		}
	})
	if err := e.end(context.WithoutCancel(ctx), result, failure); err != nil {
		e.runner.Log.Error("the end of a script cannot be stored", "script", e.record.ID, "error", err)
		e.update(func() {
			e.record.Status = store.ScriptFailed
			e.record.ErrorCode = op.CodeInternal
			e.trace.Message = fmt.Sprintf(
				"its end cannot be stored (%v), so its writes are undone when Mimir next starts", err)
		})
	}
}

// dealWithRuns cancels the runs that a cancelled script started, and names those that a failed script started.
func (e *execution) dealWithRuns(ctx context.Context, failure error) {
	var runs []string
	e.update(func() { runs = e.runs })
	if op.HasCode(failure, api.CodeScriptCancelled) {
		for _, id := range runs {
			_ = e.runner.CancelRun(ctx, id) // it may have ended
		}
	} else if failure != nil && runs != nil {
		e.addNotice("It had started " + strings.Join(runs, ", ") + ".")
	}
}

func (e *execution) addNotice(sentence string) {
	e.update(func() { e.trace.Notice = strings.TrimSpace(e.trace.Notice + " " + sentence) })
}

func tokens(bytes int) int { return framingTokens + int(float64(bytes)/bytesPerToken) }

func (e *execution) execute(ctx context.Context) (_ json.RawMessage, err error) {
	r := e.runner
	log := r.Log.With("script", e.record.ID)
	defer op.RecoverAs(&err, log, "script")
	request := e.record.ScriptRequest
	// A pctx calls Mimir as itself, so it would not be held to what this caller is. It also rounds large integers.
	isLimited := e.from.ReadOnly || e.from.DryRun || len(e.from.Barred) > 0 || e.asked.HasBudgets
	staysHere := e.asked.IsTransformer || isLimited || sandbox.HoldsUnsafeInteger(request.Input)
	if r.PctxURL != "" && !staysHere && !r.needsTools(request.Source) {
		pctx, err := r.dial(ctx)
		if err == nil {
			defer pctx.Close()
			e.update(func() { e.trace.Checked = api.CheckedByPctx })
			return pctx.Run(ctx, request.Source, request.Input, e.Log)
		}
		e.addNotice(fmt.Sprintf("It ran in Mimir's own sandbox, since %v.", err))
	}
	library, err := r.libraryFor(ctx, e.asked, request.Source, !e.from.DryRun)
	if err != nil {
		return nil, err
	}
	program, err := r.sandbox.Compile(ctx, request.Source, library)
	if err != nil {
		return nil, err
	}
	e.update(func() { e.trace.Checked = program.Checked })
	job := sandbox.Job{Input: request.Input, CPU: cmp.Or(r.Time, e.asked.Time), Nesting: e.from.Nesting, Log: log}
	return r.sandbox.Run(ctx, program, job, e)
}

func (r *Runner) dial(ctx context.Context) (*sandbox.Pctx, error) {
	pctx, err := sandbox.DialPctx(ctx, r.PctxURL)
	if err != nil {
		cause := strings.ReplaceAll(err.Error(), r.PctxURL, r.shownPctx()) // without its password
		return nil, fmt.Errorf("the pctx at %s does not answer (%.200s)", r.shownPctx(), cause)
	}
	return pctx, nil
}

func (r *Runner) shownPctx() string {
	address, _ := url.Parse(r.PctxURL) // the settings have checked it
	return address.Redacted()
}

// end stores the outcome. With a failure, it undoes the script's writes in the same commit.
func (e *execution) end(ctx context.Context, result json.RawMessage, failure error) error {
	var ended api.ScriptDetail
	write := func(tx *store.Tx, undone int, notUndone []string) error {
		e.mu.Lock()
		defer e.mu.Unlock()
		ended = api.ScriptDetail{Script: e.record, ScriptTrace: e.trace}
		ended.Status = store.ScriptCompleted
		ended.Value = result
		ended.Undone = undone
		ended.NotUndone = notUndone
		if failure != nil {
			ended.Status = store.ScriptFailed
			ended.ErrorCode = op.AsError(failure, op.CodeInternal).Code
			ended.Message = failure.Error()
		}
		stored := ended.ScriptTrace
		if e.outdated {
			stored = withoutTexts(stored)
		}
		return tx.EndScript(ended.Script, e.runner.storable(stored, TraceLayout))
	}

	var err error
	if failure == nil {
		err = e.runner.Store.Write(ctx, func(tx *store.Tx) error { return write(tx, 0, nil) })
	} else {
		err = e.runner.Memory.Undo(ctx, e.record.Number, write)
	}
	if err != nil {
		return err
	}
	e.update(func() {
		e.record = ended.Script
		e.trace = ended.ScriptTrace
	})
	return nil
}

// withoutTexts is what is kept of a trace if a redaction came while the script ran.
func withoutTexts(trace api.ScriptTrace) api.ScriptTrace {
	return api.ScriptTrace{
		Checked: trace.Checked, Undone: trace.Undone, NotUndone: trace.NotUndone,
		Notice: "A redaction was made while it ran, so its calls, its output and its result were not kept.",
	}
}

// Log implements sandbox.Host.
func (e *execution) Log(line api.LogLine) {
	e.update(func() { e.trace.Logs = append(e.trace.Logs, line) })
}

// Call implements sandbox.Host. It adds the call to the trace at once, so that the trace has the script's own order.
func (e *execution) Call(
	function string, arguments json.RawMessage, line int,
) func(context.Context) (json.RawMessage, error) {
	var index int
	e.update(func() {
		index = len(e.trace.Calls)
		call := api.ScriptCall{Function: function, Line: line, Arguments: e.keep(arguments), Printed: len(e.trace.Logs)}
		e.trace.Calls = append(e.trace.Calls, call)
		e.record.CallCount++
	})
	return func(ctx context.Context) (json.RawMessage, error) { return e.makeCall(ctx, index, function, arguments) }
}

// makeCall makes the call that has this index in the trace, and records how it went.
func (e *execution) makeCall(
	ctx context.Context, index int, function string, arguments json.RawMessage,
) (json.RawMessage, error) {
	began := time.Now()
	reply, err := e.invoke(ctx, function, arguments)
	value := jsonval.Encode(reply)
	if len(value) > 4*jsonval.MaxBytes {
		err = op.Errorf(op.CodeTooLarge, "the reply is over 16 MiB; ask for less at a time")
	}

	// This is how much a model would have read, had it made the call itself.
	readBytes := len(value)
	if err != nil {
		readBytes = len(err.Error())
	} else if prose, isProse := reply.(op.Prose); isProse {
		readBytes = len(prose.Text())
	}
	e.update(func() {
		call := &e.trace.Calls[index]
		call.TookMS = time.Since(began).Milliseconds()
		if err != nil {
			call.Error = err.Error()
		} else {
			call.Value = e.keep(value)
		}
		e.record.DirectTokens += tokens(len(arguments) + readBytes)
	})
	return value, err
}

// keep returns as much of a value as the trace has room for. The caller holds mu.
func (e *execution) keep(value json.RawMessage) json.RawMessage {
	// It is filtered before it is cut, since the start of a secret would no longer be known.
	var allData *jsonval.Layout
	value = e.runner.Filter.FilterAuthoredJSON(value, allData)
	room := keptBytes
	if e.kept > traceBytes {
		room = keptAfter
	}
	room = min(room, len(value))
	e.kept += room
	if room < len(value) || jsonval.IsTooDeep(value) {
		return jsonval.Encode(strings.ToValidUTF8(string(value[:room]), "") + "…")
	}
	return json.RawMessage(cmp.Or(string(value), "null"))
}

// invoke calls a function through the gate, as an agent, whoever started the script.
func (e *execution) invoke(ctx context.Context, function string, arguments json.RawMessage) (any, error) {
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case e.runner.Off:
		return nil, errOff
	case jsonval.IsTooDeep(arguments):
		return nil, op.Errorf(op.CodeTooLarge, "the arguments are over the limit on depth: %v", jsonval.ErrTooDeep)
	}

	caller := tool.Caller{Origin: e.origin()}
	caller.LogIntent = func(ctx context.Context, called tool.Tool, action tool.Action) error {
		if err := e.asked.Tools.LogIntent(ctx, called, action); err != nil {
			return err
		}
		return e.runner.Memory.RecordIrreversible(ctx, e.record.Number, "what "+function+" did")
	}
	result, err := e.callGate(ctx, caller, function, arguments)
	switch {
	case err != nil:
		return nil, err
	case result.IsDryRun:
		return map[string]bool{"dry_run": true}, nil
	case result.WasDenied:
		return nil, op.Errorf(api.CodeRejected, "%v", result.Failure)
	}
	return result.Reply, result.Failure
}

func (e *execution) callGate(
	ctx context.Context, caller tool.Caller, function string, arguments json.RawMessage,
) (tool.Result, error) {
	if caller.DryRun && strings.Contains(function, ".") { // its server is not even started
		return tool.Result{IsDryRun: true}, nil
	}
	toolName, err := e.runner.toolOf(ctx, function)
	if err != nil {
		return tool.Result{}, err
	}
	if toolName != "" {
		return e.asked.Tools.Call(ctx, caller, toolName, arguments)
	}
	entry, err := e.runner.functions().check(function, arguments)
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Call(ctx, caller, tool.OfOperation(entry), arguments)
}

// origin is who the script is when it calls a function. It keeps the limits of whoever started the script.
func (e *execution) origin() op.Origin {
	from := e.from
	from.Role = op.Agent
	from.Script = e.record.Number
	from.Folder = e.record.Folder
	from.Project = e.record.Project
	from.CallID = ""
	from.Progress = nil
	from.Waiting = nil // a script holds its process meanwhile
	return from
}
