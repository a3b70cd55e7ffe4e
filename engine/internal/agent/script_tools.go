package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/changes"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/op"
	"mimir/store"
)

// scriptTools lets one script call workspace tools and outside servers through the gate. It implements script.Tools.
type scriptTools struct {
	site
	// isOpen reports whether the script may call a tool at all.
	isOpen func(name string) bool
	// caller is the script as the gate sees it, apart from its origin.
	caller tool.Caller

	// working is held for the whole of a call of a workspace tool, since a workspace serves one call at a time.
	working sync.Mutex
	space   *files.Workspace
}

func anyTool(string) bool { return true }

// Call implements script.Tools.
func (t *scriptTools) Call(
	ctx context.Context, from tool.Caller, name string, arguments json.RawMessage,
) (tool.Result, error) {
	if !t.isOpen(name) {
		return tool.Result{}, op.Errorf(op.CodeForbidden, "%s is not among the tools of this script's agent", name)
	}
	if !graph.IsOutsideTool(name) {
		t.working.Lock()
		defer t.working.Unlock()
	}
	wanted, err := t.findTool(ctx, t.space, name)
	if err == nil {
		arguments, err = strictArguments(wanted, arguments)
	}
	if err != nil {
		return tool.Result{}, err
	}

	caller := t.caller
	caller.Origin = from.Origin
	caller.LogIntent = from.LogIntent
	result, err := tool.Call(ctx, caller, wanted, arguments)
	if result.Failure != nil {
		result.Failure = withOutput(result)
	} else if wanted.Effect.IsIrreversible() && result.File != "" {
		err = t.place.NoteEdit(result.File)
	}
	return result, err
}

// LogIntent implements script.Tools.
func (t *scriptTools) LogIntent(ctx context.Context, called tool.Tool, action tool.Action) error {
	if t.caller.LogIntent == nil { // no step runs the script
		return nil
	}
	return t.caller.LogIntent(ctx, called, action)
}

// Close implements script.Tools.
func (t *scriptTools) Close() { t.space.Close() }

// ToolsOutsideRuns returns the tools of a script that no step runs. It works in its caller's folder.
func (r Runner) ToolsOutsideRuns(from op.Origin) script.Tools {
	here := site{Runner: r, place: &changes.Workplace{Roots: r.Access.RootsFor(from.Folder)}}
	space := &files.Workspace{
		Roots: here.place.Roots, Secrets: r.Access.Secrets, KeyedDigest: r.KeyedDigest, IsForProgram: true,
		Environment: func() []string { return r.environment(from.Environment) },
	}
	if from.Role == op.Operator {
		space.Outputs = r.Outputs
	}
	who := asker{site: here, name: from.Client, isEditable: true}
	ask := func(ctx context.Context, wanted tool.Tool, action tool.Action) (api.Approval, error) {
		request := who.requestFor(wanted, action)
		request.Question = who.questionAbout(*request.Ask, run.EarlierEffects{})
		return r.AskOutsideRuns(ctx, from, request)
	}
	caller := tool.Caller{Allowed: r.Allowed, IsRestricted: who.isRestricted, Ask: ask}
	return &scriptTools{site: here, isOpen: anyTool, caller: caller, space: space}
}

// toolsOfScript returns the tools of a script that is the step's current part. stepContext is that of the attempt.
func (h site) toolsOfScript(stepContext context.Context, isOpen func(string) bool) (*scriptTools, error) {
	questions := &scriptQuestions{asker: asker{site: h, name: h.step.Path(), isEditable: true, isScript: true}}
	if err := questions.withdrawEarlier(stepContext); err != nil {
		return nil, err
	}
	caller := h.fileCaller(questions.asker)
	caller.WasCutOff = false // a script is not run again unasked once it may have had an effect
	logIntent := caller.LogIntent
	caller.LogIntent = func(_ context.Context, called tool.Tool, action tool.Action) error {
		questions.mu.Lock()
		defer questions.mu.Unlock()
		return logIntent(stepContext, called, action)
	}
	if caller.Ask != nil {
		caller.Ask = func(ctx context.Context, wanted tool.Tool, action tool.Action) (api.Approval, error) {
			return questions.ask(stepContext, ctx.Done(), wanted, action)
		}
	}
	space := h.newWorkspace()
	space.IsForProgram = true
	return &scriptTools{site: h, isOpen: isOpen, caller: caller, space: space}, nil
}

// scriptQuestions asks for the approvals of a script that a step runs. Each is a part inside the script's own part.
type scriptQuestions struct {
	asker
	// mu is held while such a part is open, since a step has one current part. It guards count.
	mu        sync.Mutex
	keyPrefix string
	count     int
}

// withdrawEarlier takes back what an earlier try of the script asked, since that try is gone.
func (q *scriptQuestions) withdrawEarlier(ctx context.Context) error {
	path, _ := q.step.Interruptions()
	q.keyPrefix = path[strings.LastIndex(path, "#")+1:] + "."
	for _, earlier := range q.step.Parts() {
		if !strings.HasPrefix(earlier.Key, q.keyPrefix) {
			continue
		}
		if _, err := strconv.Atoi(strings.TrimPrefix(earlier.Key, q.keyPrefix)); err != nil {
			continue // it asks about the script as a whole
		}
		q.count++
		part := run.Part{Key: earlier.Key, Name: earlier.Name, Kind: earlier.Kind, Prompt: earlier.Prompt}
		_, err := q.step.Part(ctx, part, func() (run.Outcome, error) {
			path, _ := q.step.Interruptions()
			return withdrawnOutcome, q.Withdraw(ctx, q.step.RunID(), path)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ask waits for a decision, unless the script ends first.
func (q *scriptQuestions) ask(
	ctx context.Context, scriptEnded <-chan struct{}, wanted tool.Tool, action tool.Action,
) (approval api.Approval, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.step.HostProcess()()
	waiting, stopWaiting := untilWithdrawn(ctx, scriptEnded)
	defer stopWaiting()

	q.count++
	part := run.Part{
		Key: fmt.Sprint(q.keyPrefix, q.count), Name: wanted.Name, Kind: api.PartPermission,
		Prompt: api.Display(action.Arguments), Note: fmt.Sprintf("%.160s", api.InputOf(action.Arguments).Summary(q.folder())),
	}
	_, err := q.step.Part(ctx, part, func() (_ run.Outcome, err error) {
		approval, err = q.askOperator(waiting, wanted, action)
		if errors.Is(err, errWithdrawn) {
			return withdrawnOutcome, nil
		}
		isRefused := approval.Status != store.ApprovalApproved
		return run.Outcome{Text: "It was " + string(approval.Status) + ".", Failed: isRefused}, err
	})
	return approval, err
}

// hasAskedForTools reports whether a script of the step has asked for an approval.
func hasAskedForTools(s *run.Step) bool {
	return slices.ContainsFunc(s.Parts(), func(p run.PartReport) bool { return strings.HasPrefix(p.Key, scriptKey+".") })
}
