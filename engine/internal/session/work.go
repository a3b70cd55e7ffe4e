package session

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/store"
)

const (
	// workEvents is how many of a session's latest events its brief is made from, besides its prompts and its summaries.
	workEvents = 3000
	// endPrompts is how many prompts are read from each end of a session.
	endPrompts = 200
)

// Work says what a session's events and its folder show of its work, for its recovery brief.
func (b *Board) Work(ctx context.Context, s api.Session) (work memory.Work, _ error) {
	said, err := b.Store.EventsOfKinds(ctx, s.ID, endPrompts, endPrompts, api.EventPrompt, api.EventSummary)
	if err != nil {
		return work, err
	}
	for _, event := range slices.DeleteFunc(said, func(e api.SessionEvent) bool { return e.Record != 0 || e.Text == "" }) {
		record := store.Record{Content: event.Text, Author: s.Agent, CreatedAt: event.At, UpdatedAt: event.At}
		if event.Kind == api.EventPrompt {
			work.Prompts = append(work.Prompts, record)
		} else {
			work.Summary = record
		}
	}

	events, err := b.Store.SessionEvents(ctx, s.ID, time.Time{}, workEvents)
	if err != nil {
		return work, err
	}
	calls := callsOf(events)
	work.Files = changedFiles(calls)
	work.Commands = commandLines(calls)
	work.LastReply = lastReply(events)
	work.Open = slices.Concat(unfinishedTurn(events, calls), openTodos(calls))
	work.Tree = b.describeTree(ctx, s.Session)
	return work, nil
}

// call is a tool's call with its result, which has no kind if there is none.
type call struct {
	api.SessionEvent
	result api.SessionEvent
}

func (c call) action() api.Action { return all.ActionOfTool(c.Tool) }

// callsOf pairs calls with results: by their id, or where the host gives none, by their tool and their order.
func callsOf(events []api.SessionEvent) (calls []call) {
	waiting := map[string][]int{}
	for _, event := range events {
		id := event.Call
		if id == "" {
			id = event.Tool
		}
		switch {
		case event.Kind == api.EventCall:
			waiting[id] = append(waiting[id], len(calls))
			calls = append(calls, call{SessionEvent: event})
		case event.Kind == api.EventResult && len(waiting[id]) > 0:
			calls[waiting[id][0]].result = event
			waiting[id] = waiting[id][1:]
		case event.Kind == api.EventPrompt: // a call that was refused never gets a result
			delete(waiting, event.Tool)
		}
	}
	return calls
}

// changedFiles lists the files that the agent's own tools changed, the last changed last.
func changedFiles(calls []call) (files []string) {
	for _, c := range calls {
		if c.action() != api.ActionEdit || c.result.Kind == "" || c.result.Failed || c.Text == "" {
			continue
		}
		for file := range strings.SplitSeq(c.Text, ", ") {
			files = append(slices.DeleteFunc(files, func(earlier string) bool { return earlier == file }), file)
		}
	}
	return files
}

// leftRunning matches what the agents' tools return for a command that goes on in the background.
var leftRunning = regexp.MustCompile(`\ACommand [a-z ]{1,20}background`)

// commandLines has a line for the last run of each command, with how it ended, the latest last.
func commandLines(calls []call) (lines []string) {
	isListed := map[string]bool{}
	for _, c := range slices.Backward(calls) {
		if c.action() != api.ActionRun || c.Text == "" || isListed[c.Text] {
			continue
		}
		isListed[c.Text] = true
		ending := "succeeded"
		outputBytes := 100
		switch {
		case c.result.Kind == "":
			ending = "has no result"
		case c.result.Failed:
			ending = "failed"
			outputBytes = 300
		case leftRunning.MatchString(c.result.Text):
			ending = "was left running, and its end is not known"
		}
		line := fmt.Sprintf("`%s` %s", search.Line(c.Text, 200), ending)
		if output := endOf(c.result.Text, outputBytes); output != "" {
			line += ": " + output
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	return lines
}

// endOf returns the end of a text on one line, which is where a command says how it went.
func endOf(text string, limit int) string {
	line := strings.Join(strings.Fields(text), " ")
	if len(line) <= limit {
		return line
	}
	return "…" + strings.ToValidUTF8(line[len(line)-limit:], "")
}

func lastReply(events []api.SessionEvent) api.SessionEvent {
	for _, event := range slices.Backward(events) {
		if (event.Kind == api.EventReply || event.Kind == api.EventTurnEnd) && event.Text != "" && !event.Subagent {
			return event
		}
	}
	return api.SessionEvent{}
}

// unfinishedTurn says how the last turn was left, unless it ended with a reply.
func unfinishedTurn(events []api.SessionEvent, calls []call) []string {
	for _, event := range slices.Backward(events) {
		switch kind := event.Kind; {
		case event.Subagent:
		case kind == api.EventReply, kind == api.EventTurnEnd && event.Text != "":
			return nil
		case kind == api.EventFailure:
			return []string{"The last turn failed: " + event.Text}
		case kind == api.EventInterrupt:
			return []string{"The user interrupted the last turn."}
		case kind == api.EventPrompt:
			return []string{"The last prompt has had no reply."}
		case kind == api.EventCall && calls[len(calls)-1].result.Kind == "":
			return []string{"The last call has no result, and may have had its effect: " + event.Tool + " " + event.Text}
		case kind == api.EventCall:
			return []string{"The last turn has not ended with a reply."}
		}
	}
	return nil
}

// openTodos lists what is not ticked in the last list of todos that the agent wrote.
func openTodos(calls []call) (todos []string) {
	for _, c := range slices.Backward(calls) {
		isList := strings.HasPrefix(c.Text, api.OpenTodo) || strings.HasPrefix(c.Text, api.DoneTodo)
		if !isList || c.Subagent || c.action() != api.ActionCall {
			continue
		}
		for line := range strings.Lines(c.Text) {
			if todo, isOpen := strings.CutPrefix(line, api.OpenTodo); isOpen {
				todos = append(todos, "To do: "+todo)
			}
		}
		break
	}
	return todos
}

// describeTree has a line about a session's work tree as it is now, and then one for each uncommitted file.
func (b *Board) describeTree(ctx context.Context, s store.Session) []string {
	checkout := checkoutOf(s)
	if checkout.GitDir == "" || checkFolder(s.Directory) != nil {
		if s.Branch == "" {
			return nil
		}
		return []string{"The session was on the branch " + s.Branch + "."}
	}

	branch := "On the branch " + checkout.Branch()
	if s.Branch != "" && s.Branch != checkout.Branch() {
		branch += ", though the session was on " + s.Branch
	}
	files, err := checkout.ChangedFiles(ctx)
	switch {
	case err != nil:
		return []string{branch + "."}
	case len(files) == 0:
		return []string{branch + ", with nothing uncommitted."}
	}
	lines := []string{branch + ", with these uncommitted changes:"}
	for _, file := range files {
		lines = append(lines, b.Filter.WithoutRedacted(file))
	}
	return lines
}
