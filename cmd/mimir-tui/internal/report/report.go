// Package report writes a run up as Markdown, for a reader who has no Mimir.
package report

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
)

// page is a report as it is being written.
type page struct{ strings.Builder }

// Markdown returns a run's outcome, its verdict, its approvals and each step that ran.
func Markdown(ctx context.Context, caller op.Caller, ref api.Ref) (string, error) {
	run, err := api.WatchRun.Call(ctx, caller, api.Watch{ID: ref.ID, AllItems: true, AllTurns: true})
	if err != nil {
		return "", err
	}
	ref.ID = run.ID
	verdict, err := api.VerifyRun.Call(ctx, caller, ref)
	if err != nil {
		return "", err
	}
	facts, err := api.GetReportFacts.Call(ctx, caller, ref)
	if err != nil {
		return "", err
	}

	var p page
	p.summary(run, verdict)
	p.block("## Input", api.Display(facts.Input))
	p.value("## Result", run.Result)
	p.approvals(facts.Approvals)
	p.line("## Steps\n")
	for _, step := range run.Steps {
		if step.Status == api.StepPending || step.Status == api.StepSkipped {
			continue
		}
		detail, err := api.GetStep.Call(ctx, caller, api.StepRef{RunID: run.ID, Path: step.Path})
		if err != nil {
			return "", err
		}
		p.step(step, detail)
	}
	return strings.TrimSpace(p.String()), nil
}

func (p *page) summary(run api.RunDetail, verdict api.Verdict) {
	p.line("# Run of %s\n", code(run.Graph))
	outcome := format.RunStatus(run.Run)
	if run.DryRun {
		outcome += ", as a dry run with placeholder replies"
	}
	p.line("- Run: %s, version %s", code(run.ID), code(run.Version))
	if run.Parent != "" {
		p.line("- Forked from: %s", code(run.Parent))
	}
	p.line("- Started: %s, from %s", run.CreatedAt.UTC().Format(time.RFC3339), code(run.Client))
	p.line("- Outcome: %s, after %s", outcome, format.Took(run.ClockMS))
	p.line("- Tokens: %d in, %d out", run.PromptTokens, run.CompletionTokens)
	p.line("- Receipt, when this was written: %s", format.Verdict(verdict))
	for _, finding := range verdict.Findings {
		p.line("  - %s", code(finding))
	}
	p.line("")
	if run.Error != nil {
		p.block("## Error", run.Error.Message+" ("+run.Error.Code+")")
	}
}

func (p *page) approvals(approvals []api.Approval) {
	if len(approvals) > 0 {
		p.line("## Approvals\n")
	}
	for _, a := range approvals {
		p.line("### %s: %s\n", code(a.Step), a.Status)
		if a.DecidedBy != "" {
			p.line("By %s, at %s, in %s.\n", code(a.DecidedBy), a.DecidedAt.UTC().Format(time.RFC3339), code(a.RunID))
		}
		p.block("Question:", a.Question)
		if a.Abridged {
			p.line("It is too long for this report; `mimir-tui approvals show %.17s` has all of it.\n", a.ID)
		}
		p.value("Proposed:", a.Value)
		p.value("Edited to:", a.Edited)
		p.block("Note:", a.Note)
	}
}

func (p *page) step(step api.Step, detail api.StepDetail) {
	p.line("### %s\n", code(step.Path))
	facts := []string{step.Type, string(step.Status)}
	if step.Model != "" {
		tokens := fmt.Sprintf("%d tokens in, %d out", step.PromptTokens, step.CompletionTokens)
		facts = append(facts, code(step.Model), tokens)
	}
	if step.Reused {
		facts = append(facts, "reused from the parent run")
	}
	if step.Edited {
		facts = append(facts, "edited by the operator")
	}
	p.line("%s\n", format.Join(facts...))
	p.block("System prompt:", detail.System)
	p.block("Prompt:", detail.Prompt)
	p.block("Output:", detail.Output)
	if detail.Error != nil {
		p.block("Error:", detail.Error.Message+" ("+detail.Error.Code+")")
	}
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *page) value(label string, raw json.RawMessage) {
	if raw != nil {
		p.block(label, api.Display(raw))
	}
}

// block fences text, so that nothing in it can pass for the report's own words.
func (p *page) block(label, text string) {
	text = safe.Text(text)
	if text != "" {
		p.line("%s\n\n%s\n", label, textual.Fenced("", strings.TrimRight(text, "\n")))
	}
}

// code returns a text as inline code, whatever backticks it holds.
func code(text string) string {
	text = safe.Line(text)
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return textual.Backticks(text, 1) + text + textual.Backticks(text, 1)
}
