package cli

import (
	"context"
	"fmt"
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

// The subjects of progress lines, other than steps. A leading space keeps a subject apart from any step's path.
const (
	subjectRun     = ""
	subjectTrouble = " trouble"
	subjectAdvice  = " advice"
)

// progress prints a line to stderr whenever something in a run changes.
type progress struct {
	quiet     bool
	lastLines map[string]string // by subject
}

// followRun returns a run once it has ended. Even when quiet, it prints what waits for the operator.
func followRun(ctx context.Context, caller op.Caller, started api.Run, quiet bool) (api.RunDetail, error) {
	p := progress{quiet: quiet, lastLines: map[string]string{}}
	p.inform(subjectRun, format.Join(started.ID, started.Graph, describeStatus(started)))

	watch := api.Watch{ID: started.ID}
	var lostSince time.Time // zero while the owner answers
	for {
		run, err := api.WatchRun.Call(ctx, caller, watch)
		if err == nil {
			watch.Seen = run.Revision
			lostSince = time.Time{}
			p.report(ctx, caller, run)
		} else if lostSince.IsZero() {
			lostSince = time.Now()
		}

		mayComeBack := op.HasCode(err, op.CodeUnavailable) && time.Since(lostSince) <= restartGrace
		if ctx.Err() != nil || run.Status.Ended() || (err != nil && !mayComeBack) {
			return run, err
		}
		time.Sleep(progressPause)
	}
}

// remember notes a subject's latest line, and reports whether it differs from the line before.
func (p progress) remember(subject, line string) (isNew bool) {
	isNew = p.lastLines[subject] != line
	p.lastLines[subject] = line
	return isNew
}

// alert prints a line that needs the operator, unless it repeats the subject's last line.
func (p progress) alert(subject, line string) {
	if p.remember(subject, line) {
		fmt.Fprintln(os.Stderr, safe.Line(line))
	}
}

// inform is alert for a line that --quiet leaves out.
func (p progress) inform(subject, line string) (isNew bool) {
	isNew = p.remember(subject, line)
	if isNew && !p.quiet {
		fmt.Fprintln(os.Stderr, safe.Line(line))
	}
	return isNew
}

// informOnce prints only the first line about a subject.
func (p progress) informOnce(subject, line string) {
	if p.lastLines[subject] == "" {
		p.inform(subject, line)
	}
}

func (p progress) report(ctx context.Context, caller op.Caller, run api.RunDetail) {
	for name, step := range partsFirst(run.Steps) {
		if justEnded := p.reportStep(name, step); justEnded && step.Model != "" {
			p.adviseOnEndpoint(ctx, caller)
		}
	}
	switch {
	case run.StorageError != "":
		p.alert(subjectRun, "the run waits, because its log cannot be written: "+run.StorageError)
	case run.Hold != "":
		p.alert(subjectRun, format.HoldAdvice(run.Run)+"; `mimir-tui runs resume "+run.ID+"` continues it")
	case run.Status == api.RunCompleted:
		p.inform(subjectRun, format.Join(
			api.StatusText(run.Run)+" in "+format.Took(run.ClockMS),
			format.Count(run.PromptTokens+run.CompletionTokens, "token"),
			format.Cost(run.Spent.Cost),
		))
	}
}

// reportStep prints what is new about a step, and reports whether that was its end.
func (p progress) reportStep(name string, step api.Step) (justEnded bool) {
	if isHeldUp(step) { // one line is enough for all the steps that are held up
		p.alert(subjectTrouble, "waiting: "+step.Note)
	}
	name = format.StepPath(name)
	prefix := format.StepSign(step.Status) + " " + name + " "
	switch step.Status {
	case api.StepAsking:
		howTo := "open the console, or run `mimir-tui approvals show " + format.ShortID(step.Approval) +
			"`, then approve or reject"
		p.alert(step.Path, prefix+format.Join(step.Note, "needs your approval")+": "+howTo)
	case api.StepWaiting, api.StepStreaming:
		p.inform(step.Path, format.StepSign(api.StepRunning)+" "+name+" asks "+step.Model)
	case api.StepSkipped:
		if step.Type == string(graph.TypeTask) {
			p.inform(step.Path, prefix+"is skipped")
		}
	case api.StepRunning:
		if items := step.Items; items != nil { // a map gets a line for each tenth of its items
			tenths := 10 * (items.Done + items.Failed) / items.Total
			p.informOnce(fmt.Sprint(step.Path, " ", tenths), prefix+format.StepNote(step))
		}
	case api.StepRetrying: // a line for each attempt, and not for each second of its countdown
		p.informOnce(fmt.Sprint(step.Path, " ", len(step.Attempts)), prefix+step.Note)
	case api.StepCompleted, api.StepFailed:
		return p.inform(step.Path, prefix+describeStep(step))
	}
	return false
}

// partsFirst yields steps with their full names, in the order in which they end: an agent's turns come before their
// attempt, and the attempt before its step.
func partsFirst(steps []api.Step) iter.Seq2[string, api.Step] {
	return func(yield func(string, api.Step) bool) {
		var stack []api.Step    // each entry is a part of the entry before it, and has its full name
		endMarker := api.Step{} // it is a part of nothing, so it empties the stack
		for _, step := range append(slices.Clip(steps), endMarker) {
			for len(stack) > 0 && !isPartOf(step, stack[len(stack)-1]) {
				finished := stack[len(stack)-1]
				stack = stack[:len(stack)-1]
				if !yield(finished.Name, finished) {
					return
				}
			}
			if len(stack) > 0 {
				step.Name = stack[len(stack)-1].Name + " › " + step.Name
			} else {
				step.Name = step.Path
			}
			stack = append(stack, step)
		}
	}
}

// isPartOf reports whether a step is an attempt or a turn of an earlier step. Only such parts have a name.
func isPartOf(step, earlier api.Step) bool { return step.Name != "" && step.Level > earlier.Level }

// isHeldUp reports whether a step waits because of a problem. The note of such a step has a fix after a semicolon.
func isHeldUp(step api.Step) bool {
	isQueuedCall := step.Status == api.StepQueued && step.Type != string(graph.TypeTask)
	isRunningMap := step.Status == api.StepRunning && step.Items != nil
	return (isQueuedCall || isRunningMap) && strings.Contains(step.Note, ";")
}

// adviseOnEndpoint says so if the model server answers only one call at a time.
func (p progress) adviseOnEndpoint(ctx context.Context, caller op.Caller) {
	if status, err := api.GetStatus.Call(ctx, caller, op.None{}); err == nil && status.Endpoint.InTurn {
		p.inform(subjectAdvice, api.InTurnAdvice)
	}
}
