package cli

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

const (
	// progressPause spaces out the reads of a run that streams.
	progressPause = 20 * time.Millisecond
	// restartGrace is how long a vanished owner is given to come back.
	restartGrace = 3 * time.Second
)

// progress prints a line for each thing in a run that is worth one.
type progress struct {
	out  io.Writer
	said map[string]string // the last line about each subject
}

// follow returns a run once it has ended. Even when quiet, it says what waits for the operator.
func follow(ctx context.Context, caller op.Caller, started api.Run, quiet bool) (api.RunDetail, error) {
	p := progress{out: os.Stderr, said: map[string]string{}}
	if quiet {
		p.out = io.Discard
	}
	p.say(p.out, "", format.Join(started.ID, started.Graph, describeStatus(started)))
	var (
		seen      int64
		lostSince time.Time
	)
	for ; ; time.Sleep(progressPause) {
		detail, err := api.WatchRun.Call(ctx, caller, api.Watch{ID: started.ID, Seen: seen})
		if err == nil {
			seen, lostSince = detail.Revision, time.Time{}
			p.report(ctx, caller, detail)
		} else if lostSince.IsZero() {
			lostSince = time.Now()
		}
		if ctx.Err() != nil || detail.Status.Ended() || err != nil && (!op.HasCode(err, op.CodeUnavailable) || time.Since(lostSince) > restartGrace) {
			return detail, err
		}
	}
}

func (p progress) say(out io.Writer, subject, line string) (news bool) {
	if news = p.said[subject] != line; news {
		p.said[subject] = line
		_, _ = fmt.Fprintln(out, safe.Line(line)) // there is nowhere to report a broken stderr
	}
	return news
}

func (p progress) report(ctx context.Context, caller op.Caller, d api.RunDetail) {
	for name, step := range partsFirst(d.Steps) {
		line := format.StepSign(step.Status) + " " + name + " "
		if isHeldUp(step) { // one line is enough for all that are
			p.say(os.Stderr, " trouble", "waiting: "+step.Note)
		}
		switch step.Status {
		case api.StepAsking:
			id := format.ShortID(step.Approval)
			p.say(os.Stderr, step.Path, line+format.Join(step.Note, "needs your approval")+": open the console, or run `mimir-tui approvals show "+id+"`, then approve or reject")
		case api.StepWaiting, api.StepStreaming:
			p.say(p.out, step.Path, format.StepSign(api.StepRunning)+" "+name+" asks "+step.Model)
		case api.StepSkipped:
			if step.Type == string(graph.TypeTask) {
				p.say(p.out, step.Path, line+"is skipped")
			}
		case api.StepRunning:
			if items := step.Items; items != nil { // a line for each tenth
				if subject := fmt.Sprint(step.Path, " ", 10*(items.Done+items.Failed)/items.Total); p.said[subject] == "" {
					p.say(p.out, subject, line+format.StepNote(step))
				}
			}
		case api.StepRetrying:
			if subject := fmt.Sprint(step.Path, " ", len(step.Attempts)); p.said[subject] == "" { // its countdown is no news
				p.say(p.out, subject, line+step.Note)
			}
		case api.StepCompleted, api.StepFailed:
			if p.say(p.out, step.Path, line+describeStep(step)) && step.Model != "" {
				p.advise(ctx, caller)
			}
		}
	}
	switch {
	case d.StorageError != "":
		p.say(os.Stderr, "", "the run waits, because its log cannot be written: "+d.StorageError)
	case d.Hold != "":
		p.say(os.Stderr, "", format.HoldAdvice(d.Run)+"; `mimir-tui runs resume "+d.ID+"` lets it go on")
	case d.Status == api.RunCompleted:
		p.say(p.out, "", format.Join(api.StatusText(d.Run)+" in "+format.Took(d.ClockMS), format.Count(d.PromptTokens+d.CompletionTokens, "token"), format.Cost(d.Spent.Cost)))
	}
}

// partsFirst yields steps with their full names. An agent's turns come before their attempt, and that before its step, as they end.
func partsFirst(steps []api.Step) iter.Seq2[string, api.Step] {
	return func(yield func(string, api.Step) bool) {
		var open []api.Step // each is a part of the one before, and has its full name
		for _, step := range append(slices.Clip(steps), api.Step{}) {
			for len(open) > 0 && (step.Name == "" || step.Level <= open[len(open)-1].Level) {
				last := open[len(open)-1]
				if open = open[:len(open)-1]; !yield(last.Name, last) {
					return
				}
			}
			if len(open) > 0 {
				step.Name = open[len(open)-1].Name + " › " + step.Name
			} else {
				step.Name = step.Path
			}
			open = append(open, step)
		}
	}
}

// isHeldUp tells a trouble, whose note has a mend, from a plain wait.
func isHeldUp(step api.Step) bool {
	return strings.Contains(step.Note, ";") && (step.Status == api.StepQueued && step.Type != string(graph.TypeTask) || step.Items != nil && step.Status == api.StepRunning)
}

func (p progress) advise(ctx context.Context, caller op.Caller) {
	if status, err := api.GetStatus.Call(ctx, caller, op.None{}); err == nil && status.Endpoint.InTurn {
		p.say(p.out, " advice", api.InTurnAdvice)
	}
}
