package agent

import (
	"context"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script"
	"mimir/engine/op"
)

// scriptKey is the key of the part in which a step runs its script.
const scriptKey = "script"

// RunScript runs a step's script and returns its value. One that was cut off is run again only if all that it did was
// undone, or if the operator says so.
func (r Runner) RunScript(ctx context.Context, s *run.Step, request script.Request) (value any, _ error) {
	request.RunID = s.RunID()
	request.Step = s.Path()
	request.HasBudgets = s.Request().Budgets != api.Budgets{} || s.Request().SharedBudgets != nil
	if !r.Scripts.MayUseFiles(ctx, request) {
		return r.inCheckout(s).runScriptAsPart(ctx, request)
	}
	err := r.atSite(ctx, s, func(here site) (_ *int, err error) {
		value, err = here.runScriptAsPart(ctx, request)
		return nil, err
	})
	return value, err
}

func (h site) runScriptAsPart(ctx context.Context, request script.Request) (any, error) {
	if err := h.confirmRepeat(ctx); err != nil {
		return nil, err
	}
	part := run.Part{Key: scriptKey, Name: "script", Kind: api.PartTool, Prompt: request.Source + request.Template}
	outcome, err := h.step.Part(ctx, part, func() (run.Outcome, error) { return h.runScriptToItsEnd(ctx, request) })
	return outcome.Value, err
}

// runScriptToItsEnd gives each try a call id of its own. An id that was used before gives that execution back, so
// after a restart the loop first meets the tries that were cut off.
func (h site) runScriptToItsEnd(ctx context.Context, request script.Request) (run.Outcome, error) {
	s := h.step
	if err := s.Act(ctx); err != nil {
		return run.Outcome{}, err
	}
	for try := 1; ; try++ {
		detail, err := h.tryScript(ctx, request, try)
		if err != nil {
			return run.Outcome{}, err
		}
		if detail.Status == api.ScriptCompleted {
			value, err := s.Decode(detail.Value)
			return run.Outcome{Value: value, Note: detail.ID}, err
		}
		mayRunAgain, err := h.mayRunAgain(ctx, detail, try)
		if err != nil {
			return run.Outcome{}, err
		}
		if !mayRunAgain {
			message := strings.TrimSpace(detail.Message + "\n" + detail.DescribeRollback())
			return run.Outcome{}, op.Errorf(detail.ErrorCode, "%s", message)
		}
	}
}

const againQuestion = "Run this script again from its start? It was cut off, and its calls may have had their effects."

func (h site) tryScript(ctx context.Context, request script.Request, try int) (api.ScriptDetail, error) {
	isOpen := func(string) bool { return !request.IsTransformer }
	tools, err := h.toolsOfScript(ctx, isOpen)
	if err != nil {
		return api.ScriptDetail{}, err
	}
	tools.space.Outputs = h.Outputs
	h.recallFileOfRow(tools.space)
	request.Tools = tools
	from := Origin(h.step, fmt.Sprint(h.step.Path(), "~", try))
	from.Failed = h.step.NoteFailures
	return h.Scripts.Run(ctx, from, request)
}

// mayRunAgain reports whether another try follows one that failed.
func (h site) mayRunAgain(ctx context.Context, failed api.ScriptDetail, try int) (bool, error) {
	switch {
	case failed.ErrorCode != api.CodeScriptCutOff || failed.Checked == api.CheckedByPctx:
		return false, nil
	case len(failed.NotUndone) == 0:
		return true, nil
	case !hasAskedForTools(h.step):
		return false, nil
	}
	return h.confirm(ctx, fmt.Sprint(scriptKey, ".again", try), againQuestion, failed.DescribeRollback())
}
