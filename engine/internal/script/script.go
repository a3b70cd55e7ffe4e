// Package script is code mode: it runs a script as an agent, records what it
// does, and puts back what it wrote if it fails.
package script

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/internal/tool/outside"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Config is the settings of code mode.
type Config struct {
	Off bool
	// PctxURL is the base address of a pctx to send scripts to, if there is one.
	PctxURL string
	// Time is how long a script may compute, or zero for the default.
	Time time.Duration
}

// Options is what a Runner works with.
type Options struct {
	Config
	Store    *store.Store
	Feed     *op.Feed
	Log      *slog.Logger
	Memory   *memory.Memory
	Registry *op.Registry
	Filter   *secret.Filter
	// CancelRun ends a run that a cancelled script had started.
	CancelRun func(ctx context.Context, id string) error
	Servers   *outside.Servers
	// ToolsOf returns the tools of a script whose request brings none.
	ToolsOf func(op.Origin) Tools
}

// Runner owns the executions of a store.
type Runner struct {
	Options
	sandbox   sandbox.Sandbox
	functions func() functions

	goroutines sync.WaitGroup
	// mu guards live and closed. An execution's own lock may be taken under it, and never the other way round.
	mu     sync.Mutex
	live   map[string]*execution
	closed bool
}

// New returns a runner. The registry may be filled until the first script.
func New(o Options) *Runner {
	listFunctions := sync.OnceValue(func() functions { return functionsOf(o.Registry) })
	return &Runner{Options: o, live: map[string]*execution{}, functions: listFunctions}
}

// Request asks for an execution.
type Request struct {
	api.RunScriptRequest
	// RunID and Step name the step that asks, if one does.
	RunID, Step string
	// Time is how long the script may compute, unless a setting says otherwise.
	Time time.Duration
	// IsTransformer is for a task's transformer, which goes to no pctx, and runs even while code mode is off.
	IsTransformer bool
	// HasBudgets says that its run has budgets, on which any run that it starts must draw.
	HasBudgets bool
	// Tools are those of the step that asks, if one does.
	Tools Tools
}

var errOff = op.Errorf(api.CodeCodeModeOff,
	"code mode is switched off, by the setting code-mode or by PCTX_ENABLED; call the tools one by one")

var errCutOff = op.Errorf(api.CodeScriptCutOff,
	"the script was cut off when Mimir stopped or its run was held, and was not run again")

// Start stores an execution and sets it going. A call that is sent again gets the execution of its first arrival.
func (r *Runner) Start(ctx context.Context, from op.Origin, asked Request) (api.Script, error) {
	e, err := r.newExecution(ctx, from, asked)
	if err != nil {
		return api.Script{}, err
	}
	lifetime, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	e.cancel = cancel
	if !r.addLive(e) {
		return api.Script{}, op.Transientf(op.CodeUnavailable, "Mimir is stopping; try again in a moment")
	}

	record := e.record
	firstID := ""
	err = r.Store.Write(ctx, func(tx *store.Tx) (err error) {
		firstID, _, err = tx.Claim(store.NewCall(store.ScopeScript, from.CallID, nil), record.ID)
		if err != nil || firstID != record.ID {
			return err
		}
		record.Number, err = tx.AddScript(record, r.storable(record.ScriptRequest, RequestLayout))
		return err
	})
	if err != nil {
		r.removeLive(e)
		return record, err
	}
	if firstID != record.ID {
		r.removeLive(e)
		return r.find(ctx, firstID)
	}

	e.update(func() { e.record.Number = record.Number })
	r.Feed.Publish(op.TopicScripts)
	go func() {
		defer r.removeLive(e)
		e.run(lifetime)
	}()
	return record, nil
}

func (r *Runner) newExecution(ctx context.Context, from op.Origin, asked Request) (*execution, error) {
	request, err := r.requestOf(ctx, from, asked)
	if err != nil {
		return nil, err
	}
	var trace api.ScriptTrace
	if secret.HasPrivate(request.Source) {
		trace.Notice = privateNotice
		if request.Source, err = withoutPrivate(request.Source); err != nil {
			return nil, err
		}
	}
	record := store.Script{
		ID: store.ScriptPrefix + strings.ToLower(rand.Text()[:12]), RunID: asked.RunID, Step: asked.Step,
		Client: r.Filter.WithoutRedacted(from.Client), CreatedAt: time.Now().UTC(), Status: store.ScriptRunning,
		ScriptRequest: request,
	}
	if asked.Tools == nil {
		inFolder := from
		inFolder.Folder = request.Folder
		asked.Tools = r.ToolsOf(inFolder)
	}
	return &execution{runner: r, asked: asked, from: from, record: record, trace: trace, done: make(chan struct{})}, nil
}

// The layouts of an execution's two payloads.
var (
	RequestLayout = jsonval.LayoutOf[api.ScriptRequest]()
	TraceLayout   = jsonval.LayoutOf[api.ScriptTrace]()
)

// storable returns a record of a script less its private spans and redacted texts.
func (r *Runner) storable(record any, layout *jsonval.Layout) []byte {
	return r.Filter.FilterAuthoredJSON(jsonval.Encode(record), layout)
}

// addLive reports false if the runner is closed.
func (r *Runner) addLive(e *execution) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.live[e.record.ID] = e
		r.goroutines.Add(1)
	}
	return !r.closed
}

func (r *Runner) removeLive(e *execution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.live, e.record.ID)
	e.cancel(nil)
	close(e.done)
	e.changed.Notify()
	r.Feed.Publish(op.TopicScripts)
	r.goroutines.Done()
}

func (r *Runner) find(ctx context.Context, id string) (api.Script, error) {
	record, err := r.Store.Script(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = op.Errorf(api.CodeScriptNotFound, "there is no execution %.40q", id)
	case errors.Is(err, store.ErrAmbiguous):
		err = op.Errorf(api.CodeScriptNotFound, "several executions start with %q; give more of the id", id)
	}
	return record, err
}

func (r *Runner) running(id string) *execution {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.live[id]
}

// Watch returns an execution once its revision is other than the one seen, or when the long poll runs out.
func (r *Runner) Watch(ctx context.Context, want api.Watch) (api.ScriptDetail, error) {
	ctx, cancel := context.WithTimeout(ctx, api.LongPoll)
	defer cancel()
	return r.detail(ctx, want.ID, func(e *execution) { e.changed.Wait(ctx, want.Seen) })
}

// Wait returns an execution once it has ended, or as it stands when ctx is done.
func (r *Runner) Wait(ctx context.Context, id string) (api.ScriptDetail, error) {
	return r.detail(ctx, id, func(e *execution) {
		select {
		case <-e.done:
		case <-ctx.Done():
		}
	})
}

// detail returns an execution. If that is running, it first calls wait.
func (r *Runner) detail(ctx context.Context, id string, wait func(*execution)) (detail api.ScriptDetail, err error) {
	ctx = context.WithoutCancel(ctx)
	if detail.Script, err = r.find(ctx, id); err != nil {
		return detail, err
	}
	if e := r.running(detail.ID); e != nil {
		wait(e)
		return e.detail(), nil
	}
	if detail.Status == store.ScriptRunning { // it may have ended just now
		if detail.Script, err = r.find(ctx, detail.ID); err != nil {
			return detail, err
		}
	}
	if detail.Status == store.ScriptRunning {
		detail.Status = store.ScriptFailed
		detail.ErrorCode = errCutOff.Code
		detail.Message = errCutOff.Message + ". Its writes are undone when Mimir next starts"
	}
	return detail, r.Store.ScriptTrace(ctx, detail.Number, &detail.ScriptTrace)
}

// Run is Start and Wait for a step, whose script ends with it.
func (r *Runner) Run(ctx context.Context, from op.Origin, asked Request) (api.ScriptDetail, error) {
	started, err := r.Start(ctx, from, asked)
	if err != nil {
		return api.ScriptDetail{}, err
	}
	if e := r.running(started.ID); e != nil {
		stop := context.AfterFunc(ctx, func() { e.cancel(failureOfEndedStep(ctx)) })
		defer stop()
	}
	detail, err := r.Wait(context.WithoutCancel(ctx), started.ID)
	return detail, cmp.Or(context.Cause(ctx), err)
}

func failureOfEndedStep(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), run.ErrAbandoned) {
		return op.Errorf(api.CodeScriptCancelled, "the script was cancelled with its step")
	}
	return errCutOff
}

// Cancel returns once an execution has ended, and its writes are undone.
func (r *Runner) Cancel(ctx context.Context, id string) error {
	record, err := r.find(ctx, id)
	if e := r.running(record.ID); e != nil {
		e.cancel(op.Errorf(api.CodeScriptCancelled, "the operator cancelled the script"))
		_, err = r.Wait(ctx, record.ID)
	}
	return err
}

// Started notes a run that the script with that number has started, which a cancel of the script then ends.
func (r *Runner) Started(script int64, runID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.live {
		e.update(func() {
			if e.record.Number == script {
				e.runs = append(e.runs, runID)
			}
		})
	}
}

// List returns the newest executions, and the totals of all.
func (r *Runner) List(ctx context.Context, limit int) (listed api.Scripts, err error) {
	if listed.Scripts, err = r.Store.Scripts(ctx, limit); err == nil {
		listed.Totals, err = r.Store.ScriptTotals(ctx)
	}
	return listed, err
}

// Status describes code mode. It asks the pctx, if one is set.
func (r *Runner) Status(ctx context.Context) api.CodeMode {
	status := api.CodeMode{
		Enabled: !r.Off, Checker: sandbox.Checker(), Pctx: r.shownPctx(), Types: r.functions().library.Types,
	}
	if r.PctxURL == "" || r.Off {
		return status
	}
	pctx, err := r.dial(ctx)
	if err != nil {
		status.PctxProblem = err.Error()
		return status
	}
	pctx.Close()
	return status
}

// Recover undoes the scripts that an earlier owner left running. Call it before any other is started.
func (r *Runner) Recover(ctx context.Context) error {
	cutOff, err := r.Store.RunningScripts(ctx)
	if err != nil {
		return err
	}
	for _, record := range cutOff {
		e := execution{runner: r, record: record}
		err = errors.Join(err, e.end(ctx, nil, errCutOff))
	}
	if err != nil {
		return fmt.Errorf("a script that was cut off cannot be undone: %w", err)
	}
	return nil
}

// Forget drops the text of scripts that is held in memory, since some text is being erased.
func (r *Runner) Forget() {
	r.sandbox.Forget()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.live {
		e.update(func() { e.outdated = true })
	}
}

// Close cuts off the scripts that are running, and undoes them.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closed = true
	for _, e := range r.live {
		e.cancel(errCutOff)
	}
	r.mu.Unlock()
	r.goroutines.Wait()
	r.sandbox.Close()
}
