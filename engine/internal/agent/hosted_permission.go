package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/internal/agent/acp"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/workspace"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// permission is what a host asks for. Its JSON is a stored format.
type permission struct {
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
	// OnlyForGood says that the host offers no yes for just this call.
	OnlyForGood bool `json:"only_for_good,omitempty"`
}

func (p permission) isSameAs(other permission) bool {
	return p.Tool == other.Tool && jsonval.Pretty(api.InputOf(p.Input)) == jsonval.Pretty(api.InputOf(other.Input))
}

// decision is what came of a request for a permission.
type decision struct {
	permission
	isAllowed bool
	// note is the operator's, or that of the rule that denied it.
	note string
}

// catchUp reads what earlier tries at this turn logged. A request that one of them left in the queue is decided first,
// so that the decision counts when the host asks again.
func (t *hostTurn) catchUp(ctx context.Context) error {
	for _, p := range t.step.Parts() {
		if p.Key == t.key {
			t.sessionID = cmp.Or(p.Session, t.sessionID)
		}
		var asked permission
		if !strings.HasPrefix(p.Key, t.key+".") || p.Key == t.key+".settings" {
			continue
		}
		t.requests++
		if p.Done || json.Unmarshal([]byte(p.Prompt), &asked) != nil {
			continue
		}
		decided, err := t.ask(ctx, p.Key, asked, nil)
		if err != nil {
			return err
		}
		t.decided = append(t.decided, decided)
	}
	return nil
}

// interruptionNotice ends a prompt that the host may have had before.
func (t *hostTurn) interruptionNotice() string {
	sentences := []string{"You were interrupted while you worked on this. Look at what is done already, and go on."}
	for _, decided := range t.decided {
		if decided.isAllowed {
			allowed := "The operator has allowed " + t.describe(decided.permission) + ", which has not been done yet."
			sentences = append(sentences, allowed, decided.note)
		} else {
			sentences = append(sentences, t.describeDenial(decided))
		}
	}
	return "\n\n" + strings.TrimSpace(strings.Join(sentences, " "))
}

func (t *hostTurn) describe(asked permission) string {
	return "`" + t.summaryOf(acp.Call{Tool: asked.Tool, Input: api.InputOf(asked.Input)}) + "`"
}

func (t *hostTurn) describeDenial(decided decision) string {
	text := "The operator denied " + t.describe(decided.permission) + ". Do not try the same another way."
	if decided.note != "" {
		text += " The note with that says: " + decided.note
	}
	return text
}

// decide answers a request of the host's.
func (t *hostTurn) decide(ctx context.Context, request acp.Request) error {
	if t.isCancelled {
		request.Dismiss()
		return nil
	}
	asked := permission{Tool: request.Tool, Input: jsonval.Encode(request.Input), OnlyForGood: !request.CanBeAllowed()}
	if at := slices.IndexFunc(t.decided, func(d decision) bool { return d.isSameAs(asked) }); at >= 0 {
		t.answer(request, decision{permission: asked, isAllowed: t.decided[at].isAllowed})
		t.decided = slices.Delete(t.decided, at, at+1)
		return nil
	}

	t.endReply(ctx)
	t.show(api.StepRunning)
	t.requests++
	decided, err := t.ask(ctx, fmt.Sprint(t.key, ".", t.requests), asked, request.Withdrawn)
	if err == nil {
		err = t.step.Sync(ctx)
	}
	if err == nil {
		t.answer(request, decided)
	}
	return err
}

// answer passes a decision on. The protocol has no place for a note, so that becomes the next prompt.
func (t *hostTurn) answer(request acp.Request, decided decision) {
	request.Answer(decided.isAllowed)
	switch {
	case decided.isAllowed && decided.note != "":
		t.notes = append(t.notes, "The operator allowed "+t.describe(decided.permission)+", and says: "+decided.note)
		t.openCalls[request.ID] = true // it is not to be cancelled
	case decided.isAllowed:
	case decided.note != "":
		t.notes = append(t.notes, t.describeDenial(decided))
		delete(t.openCalls, request.ID)
	default:
		t.denial = t.describeDenial(decided)
	}
}

// ask sends a request through the gate, as a part of the turn.
func (t *hostTurn) ask(ctx context.Context, key string, asked permission, withdrawn <-chan struct{}) (decision, error) {
	part := run.Part{
		Key: key, Name: string(rules.ActionOf(asked.Tool)), Kind: api.PartPermission,
		Prompt: api.Display(jsonval.Encode(asked)), Note: strings.Trim(t.describe(asked), "`"),
	}
	outcome, err := t.step.Part(ctx, part, func() (run.Outcome, error) {
		result, err := t.callGate(ctx, asked, withdrawn)
		switch {
		case errors.Is(err, errWithdrawn):
			return withdrawnOutcome, nil
		case result.Failure != nil:
			note := "denied: " + part.Note
			return run.Outcome{Text: result.Failure.Error(), Value: result.Note, Note: note, Failed: true}, err
		}
		return run.Outcome{Text: strings.TrimSpace("It was allowed. " + result.Remark), Value: result.Note}, err
	})
	note, _ := outcome.Value.(string)
	return decision{permission: asked, isAllowed: err == nil && !outcome.Failed, note: note}, err
}

func (t *hostTurn) callGate(ctx context.Context, asked permission, withdrawn <-chan struct{}) (tool.Result, error) {
	if asked.OnlyForGood {
		return tool.Result{Failure: errors.New("the host offers only a yes for good, which would turn its prompts off")}, nil
	}
	waiting, stopWaiting := untilWithdrawn(ctx, withdrawn)
	defer stopWaiting()

	who := asker{site: t.site, name: t.hostName, host: t.hostName, session: t.sessionID}
	if r := t.running; r != nil {
		who.name = r.Name
		who.host = r.Title
		path, _ := t.step.Interruptions()
		r.board.NoteAsking(path)
	}
	caller := t.fileCaller(who)
	caller.ReadOnly = t.access.ReadOnly
	caller.Allowed = nil   // that setting names Mimir's own tools
	caller.LogIntent = nil // the host hears of the decision only once this part is in the log
	return tool.Call(waiting, caller, t.toolOf(asked.Tool), asked.Input)
}

// toolOf returns a host's tool as the gate sees it. The host makes the call itself.
func (t *hostTurn) toolOf(name string) tool.Tool {
	hostTool := tool.Tool{Name: name, Effect: tool.Changes, NeedsApproval: true}
	var confinement api.Confinement
	switch rules.ActionOf(name) {
	case api.ActionRun:
		confinement = api.NotConfined
	case api.ActionRead:
		hostTool.Effect = tool.Reads
	case api.ActionFetch:
		hostTool.Effect = tool.ReachesOut
	default:
		if entry := t.memoryTool(name); entry != nil && !Origin(t.step, "").IsBarredFrom(entry.Info) {
			hostTool.NeedsApproval = false
			if !entry.Changes {
				hostTool.Effect = tool.Reads
			}
		}
	}
	hostTool.Prepare = func(input json.RawMessage) (tool.Action, error) {
		leaveToHost := func(context.Context, op.Origin) (any, error) { return nil, nil }
		return tool.Action{Arguments: input, Confinement: confinement, Do: leaveToHost}, nil
	}
	return hostTool
}

// memoryTool returns the operation behind a tool for memory or questions, which Mimir's own agents use unasked too.
func (t *hostTurn) memoryTool(name string) *op.Entry {
	for _, entry := range t.Registry.For(op.Agent) {
		if name == host.MCPToolName(host.ServerName, entry.Name) && slices.Contains(host.MemoryTools(), entry.Name) {
			return entry
		}
	}
	return nil
}

// noteEdits records the files that a call has written in the worktree.
func (t *hostTurn) noteEdits(call acp.Call) (err error) {
	if rules.ActionOf(call.Tool) != api.ActionEdit {
		return nil
	}
	for _, path := range call.Input.Files() {
		if !filepath.IsAbs(path) {
			path = filepath.Join(t.folder(), path)
		}
		err = errors.Join(err, t.place.NoteEdit(workspace.FollowLinks(path)))
	}
	return err
}
