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

// RunScript runs a step's script and returns its value. One that was cut off is
// run again only if all that it did was undone.
func (r Runner) RunScript(ctx context.Context, s *run.Step, request script.Request) (any, error) {
	request.RunID = s.RunID()
	request.Step = s.Path()
	request.HasBudgets = s.Request().Budgets != api.Budgets{} || s.Request().SharedBudgets != nil
	part := run.Part{Key: "script", Name: "script", Kind: api.PartTool, Prompt: request.Source + request.Template}
	outcome, err := s.Part(ctx, part, func() (run.Outcome, error) { return r.runScriptToItsEnd(ctx, s, request) })
	return outcome.Value, err
}

// runScriptToItsEnd gives each try a call id of its own. An id that was used before gives that execution back, so
// after a restart the loop first meets the tries that were cut off.
func (r Runner) runScriptToItsEnd(ctx context.Context, s *run.Step, request script.Request) (run.Outcome, error) {
	if err := s.Act(ctx); err != nil {
		return run.Outcome{}, err
	}
	for try := 1; ; try++ {
		from := Origin(s, fmt.Sprint(s.Path(), "~", try))
		from.Failed = s.NoteFailures
		detail, err := r.Scripts.Run(ctx, from, request)
		if err != nil {
			return run.Outcome{}, err
		}
		if detail.Status == api.ScriptCompleted {
			value, err := s.Decode(detail.Value)
			return run.Outcome{Value: value, Note: detail.ID}, err
		}
		wasUndone := len(detail.NotUndone) == 0 && detail.Checked != api.CheckedByPctx
		if detail.ErrorCode != api.CodeScriptCutOff || !wasUndone {
			message := strings.TrimSpace(detail.Message + "\n" + detail.DescribeRollback())
			return run.Outcome{}, op.Errorf(detail.ErrorCode, "%s", message)
		}
	}
}
