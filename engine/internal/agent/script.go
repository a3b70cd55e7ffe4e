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

// Script runs a step's script and returns its value. One that was cut off is
// run again only if all that it did was undone.
func (c Crew) Script(ctx context.Context, s *run.Step, order script.Order) (any, error) {
	order.RunID = s.RunID()
	order.Step = s.Path()
	order.HasBudgets = s.Request().Budgets != api.Budgets{} || s.Request().Shares != nil
	outcome, err := s.Part(ctx, run.Part{Key: "script", Name: "script", Kind: api.PartTool, Prompt: order.Source + order.Template}, func() (run.Outcome, error) {
		if err := s.Act(ctx); err != nil {
			return run.Outcome{}, err
		}
		for try := 1; ; try++ { // an id that was used gives that execution back
			from := Origin(s, fmt.Sprint(s.Path(), "~", try))
			from.Failed = s.NoteFailures
			detail, err := c.Scripts.Run(ctx, from, order)
			switch {
			case err != nil:
				return run.Outcome{}, err
			case detail.Status == api.ScriptCompleted:
				value, err := s.Decode(detail.Value)
				return run.Outcome{Value: value, Note: detail.ID}, err
			case detail.ErrorCode != api.CodeScriptCutOff || len(detail.NotUndone) > 0 || detail.Checked == api.CheckedByPctx:
				return run.Outcome{}, op.Errorf(detail.ErrorCode, "%s", strings.TrimSpace(detail.Message+"\n"+detail.Aftermath()))
			}
		}
	})
	return outcome.Value, err
}
