package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/tool"
	"mimir/engine/op"
	"mimir/store"
)

// askOf describes a call of this agent's for the rules and the operator.
func (t toolbox) askOf(wanted tool.Tool, action tool.Action) *api.Ask {
	ask := &api.Ask{
		Kind: api.AskPermission, Agent: t.step.Path(), Tool: wanted.Name, Editable: true,
		ReadsSecrets: action.ReadsSecrets, Confinement: action.Confinement,
	}
	if open := t.workspace.Open; len(open) > 0 {
		ask.Folder = open[0]
		ask.Home = t.Memory.RootFolder(ask.Folder)
	}
	return ask
}

func (t toolbox) isRestricted(ctx context.Context, wanted tool.Tool, action tool.Action) (bool, error) {
	return t.IsRestricted(ctx, store.Request{Value: action.Arguments, Ask: t.askOf(wanted, action)})
}

// confinementNotices end the question about a command that is less than fully confined.
var confinementNotices = map[api.Confinement]string{
	api.ConfinedWithNetwork: " It can use the network, and so send out any file that it can read.",
	api.NotConfined:         " It is not confined: it can do all that you can, to any file and on the network.",
}

// askOperator puts a tool call in the queue of approvals, and returns the approval once it is decided.
func (t toolbox) askOperator(ctx context.Context, wanted tool.Tool, action tool.Action) (api.Approval, error) {
	path, earlierTries := t.step.Interruptions()
	ask := t.askOf(wanted, action)
	ask.Again = earlierTries > 0
	if ask.Folder != "" {
		resolved, _ := t.Memory.ResolveProject(ctx, op.Origin{Folder: ask.Folder}, "") // with no project it is still asked
		ask.Project = resolved.Project
	}

	question := "Allow " + wanted.Name + "?"
	if action.ReadsSecrets {
		question = "Let it read what may hold secrets? They would go to the model and into the run's log."
	}
	if ask.Again {
		path = fmt.Sprint(path, "~", earlierTries) // each try has an approval of its own
		question = "Do this again? It was cut off when Mimir stopped, and may have had its effect."
	}
	question += confinementNotices[action.Confinement]
	if t.lacksEnvironment(wanted.Name) {
		question += " " + minimalNotice
	}
	request := store.Request{
		Question: question, Value: action.Arguments, Allowed: []string{graph.Approve, graph.Reject}, Ask: ask,
	}
	return t.Decide(ctx, t.step, approval.Question{RunID: t.step.RunID(), Step: path, Request: request})
}

// ValidateEdit refuses an edit of a tool's arguments, or of a task list, that would only fail once it is approved.
func (r Runner) ValidateEdit(asked api.Approval, edited json.RawMessage) error {
	var err error
	switch kind := asked.Kind(); {
	case kind == api.KindToolCall:
		err = r.workspaceIn(asked.Ask.Folder).Validate(asked.Ask.Tool, edited)
	case kind.IsAskedByGraph() && isTaskList(asked.Value):
		_, err = graph.CompileTasks(edited)
	}
	if err != nil {
		return op.Errorf(op.CodeInvalidParams, "the edit was not approved: %v", err)
	}
	return nil
}

func isTaskList(value json.RawMessage) bool {
	_, err := graph.CompileTasks(value)
	return err == nil
}
