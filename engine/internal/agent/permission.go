package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/op"
	"mimir/store"
)

// asker is whoever wants to use tools at a site: Mimir's own agent, a shell or call node, a script or a host.
type asker struct {
	site
	name string
	// isEditable says that it takes a call as the operator has edited it.
	isEditable bool
	// host and session are empty unless it is a host, which makes its calls by itself.
	host, session string
	// isScript says that it makes all its calls within one part.
	isScript bool
	// makesOneCall says that it is a call node or a shell node.
	makesOneCall bool
}

// fileCaller is an asker as the gate sees it, for the part that is under way.
func (h site) fileCaller(a asker) tool.Caller {
	path, earlierTries := h.step.Interruptions()
	caller := tool.Caller{
		Origin: Origin(h.step, path), Allowed: h.Allowed, WasCutOff: earlierTries > 0,
		IsRepeat: a.isRepeat, IsRestricted: a.isRestricted, LogIntent: a.logIntent,
	}
	if h.Decide != nil {
		caller.Ask = a.askOperator
	}
	return caller
}

// requestFor describes a call for the rules and the operator.
func (a asker) requestFor(wanted tool.Tool, action tool.Action) store.Request {
	ask := &api.Ask{
		Kind: api.AskPermission, Agent: a.name, Tool: wanted.Name, Editable: a.isEditable, Session: a.session,
		ReadsSecrets: action.ReadsSecrets, Confinement: action.Confinement, Folder: a.folder(), Unread: action.Unread,
	}
	if ask.Folder != "" {
		ask.Home = a.Memory.RootFolder(ask.Folder)
	}
	return store.Request{Value: action.Arguments, Allowed: []string{graph.Approve, graph.Reject}, Ask: ask}
}

func (a asker) isRestricted(ctx context.Context, wanted tool.Tool, action tool.Action) (bool, error) {
	return a.IsRestricted(ctx, a.requestFor(wanted, action))
}

// staysInWorktree reports whether a call can change nothing but the step's worktree.
func (a asker) staysInWorktree(ctx context.Context, request store.Request) bool {
	if a.place.Worktree.Path == "" || request.Ask.ReadsSecrets {
		return false
	}
	ask := rules.Bind(ctx, request).Ask
	isOutside := func(path string) bool { return !a.place.Holds(path) }
	isOwnEdit := ask.Action == api.ActionEdit && len(ask.Paths) > 0 && !slices.ContainsFunc(ask.Paths, isOutside)
	return isOwnEdit || ask.Confinement == api.Confined
}

// confinementNotices end the question about a command that is less than fully confined.
var confinementNotices = map[api.Confinement]string{
	api.ConfinedWithNetwork: " It can use the network, and so send out any file that it can read.",
	api.NotConfined:         " It is not confined: it can do all that you can, to any file and on the network.",
}

// askOperator puts a tool call in the queue of approvals, and returns the approval once it is decided.
func (a asker) askOperator(ctx context.Context, wanted tool.Tool, action tool.Action) (api.Approval, error) {
	path, earlierTries := a.step.Interruptions()
	repeated, err := a.findRepeated(ctx, wanted, action)
	if err != nil {
		return api.Approval{}, err
	}
	request := a.requestFor(wanted, action)
	ask := request.Ask
	ask.Again = earlierTries > 0 || len(repeated.Calls) > 0
	ask.InWorktree = a.staysInWorktree(ctx, request)
	if ask.Folder != "" {
		resolved, _ := a.Memory.ResolveProject(ctx, op.Origin{Folder: ask.Folder}, "") // with no project it is still asked
		ask.Project = resolved.Project
	}
	if earlierTries > 0 {
		path = fmt.Sprint(path, "~", earlierTries) // each try has an approval of its own
	}
	request.Question = a.questionAbout(*ask, repeated)
	return a.Decide(ctx, a.step, approval.Question{RunID: a.step.RunID(), Step: path, Request: request})
}

// errWithdrawn ends the wait for an approval, and withdraws it.
var errWithdrawn = fmt.Errorf("whoever asked no longer waits: %w", run.ErrAbandoned)

var withdrawnOutcome = run.Outcome{Text: "It was withdrawn.", Failed: true}

// untilWithdrawn returns a context that ends with errWithdrawn once a channel is closed.
func untilWithdrawn(ctx context.Context, withdrawn <-chan struct{}) (_ context.Context, stop func()) {
	waiting, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-withdrawn:
			cancel(errWithdrawn)
		case <-waiting.Done():
		}
	}()
	return waiting, func() { cancel(nil) }
}

func (a asker) questionAbout(ask api.Ask, repeated run.EarlierEffects) string {
	question := "Allow " + ask.Tool + "?"
	if ask.ReadsSecrets {
		question = "Let it read what may hold secrets? They would go to the model and into the run's log."
	}
	if ask.Again {
		question = "Do this again? It was cut off, and may have had its effect."
	}
	if len(repeated.Calls) > 0 && !repeated.WereCutOff {
		question = "Do this again? The call was already made in " + repeated.RunID + "."
	}
	if ask.Unread != "" {
		question += " The file was not read first, and what it has now would be lost."
	}
	if a.host != "" && ask.Confinement != "" {
		return question + " It is not confined by Mimir, since " + a.host + " runs it."
	}
	question += confinementNotices[ask.Confinement]
	if a.lacksEnvironment(ask.Tool) {
		question += " " + minimalNotice
	}
	return question
}

func (h site) lacksEnvironment(toolName string) bool {
	return toolName == files.CommandTool && h.step != nil && h.step.Environment() == nil
}

// ValidateEdit refuses an edit of a tool's arguments, or of a task list, that would only fail once it is approved.
func (r Runner) ValidateEdit(asked api.Approval, edited json.RawMessage) error {
	var err error
	switch kind := asked.Kind(); {
	case kind == api.KindToolCall:
		roots := r.Access.RootsFor(asked.Ask.Folder)
		space := files.Workspace{Roots: roots, Secrets: r.Access.Secrets, KeyedDigest: r.KeyedDigest}
		err = space.Validate(asked.Ask.Tool, edited)
	case strings.Contains(asked.Step, "#"):
		err = errors.New("this only asks whether a step may go on; change the files themselves, and then approve")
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
