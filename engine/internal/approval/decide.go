package approval

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const maxNoteBytes = 16 << 10

// Decide records the operator's answer. The first one wins, and a later one is
// told so, unless it is the same call sent again.
func (q *Queue) Decide(ctx context.Context, decision api.Decision, by string, call store.Call) (api.Approval, error) {
	a, err := q.Get(ctx, decision.ID)
	if err == nil {
		err = q.notary.CheckApproval(ctx, a.ID)
	}
	if err != nil {
		return a, err
	}
	if _, err := q.store.Repeat(ctx, call); err == nil {
		return a, nil
	}
	if a.Status != store.ApprovalPending {
		return a, tooLate(a)
	}
	o := outcome{status: store.ApprovalExpired} // its timer may be late, after a restart or a sleep
	if a.ExpiresAt.IsZero() || time.Now().Before(a.ExpiresAt) {
		if o, err = judge(a, decision); err == nil && o.answer.Edited != nil {
			err = q.options.CheckEdit(ctx, a, o.answer.Edited)
		}
		if err == nil {
			o, err = q.storable(a, o)
		}
		if err != nil {
			return a, err
		}
		o.by = by
		o.call = call
	}
	won, err := q.settle(ctx, a.ID, o)
	if err != nil {
		return a, err
	}
	if a, err = q.Get(context.WithoutCancel(ctx), a.ID); err != nil || won && o.status != store.ApprovalExpired {
		return a, err
	}
	return a, tooLate(a)
}

// judge checks a decision against what the approval allows.
func judge(a api.Approval, decision api.Decision) (o outcome, err error) {
	if decision.There {
		if a.Ask == nil || !a.Ask.OwnPrompt {
			return o, op.Errorf(api.CodeNotAllowed, "whoever asks this has no prompt of its own, so it must be decided here")
		}
		return outcome{status: store.ApprovalWithdrawn, answer: store.Answer{Note: leftThere}}, nil
	}
	o, word := outcome{status: store.ApprovalRejected}, graph.Reject
	if o.answer.Note = decision.Note; decision.Approve {
		o.status, word = store.ApprovalApproved, graph.Approve
		o.erasure = erasureOf(a.Request)
	}
	switch {
	case !slices.Contains(a.Allowed, word):
		err = op.Errorf(api.CodeNotAllowed, "this gate does not allow %q; to stop the run, cancel it", word)
	case len(decision.Note) > maxNoteBytes:
		err = op.Errorf(op.CodeTooLarge, "the note is over the limit of 16 KiB")
	case decision.Edited != nil && !decision.Approve:
		err = op.Errorf(op.CodeInvalidParams, "only an approval can carry an edited value")
	case decision.Edited != nil && a.Checkpoint != "":
		err = op.Errorf(op.CodeInvalidParams, "a checkpoint is approved as it is; to change a value, fork the run")
	case decision.Edited != nil && a.Ask != nil && !a.Ask.Editable:
		err = op.Errorf(op.CodeInvalidParams, "%s takes no edit; reject it, with a note that says what to change", a.Ask.Agent)
	case decision.Edited != nil:
		o.answer.Edited, err = parseEdit(a.Request, *decision.Edited)
	}
	if err != nil {
		return o, err
	}
	o.answer.ForRun = decision.ForRun
	if o.answer.Reply, err = replyOf(a, decision); err == nil {
		o.rule, err = ruleOf(a, decision)
	}
	return o, err
}

// replyOf takes a choice by its text or by its number.
func replyOf(a api.Approval, decision api.Decision) (string, error) {
	wanted := decision.Approve && a.Ask != nil && (a.Ask.Kind == store.AskChoice || a.Ask.Kind == store.AskText)
	switch reply := strings.TrimSpace(decision.Reply); {
	case !wanted && reply == "":
		return "", nil
	case !wanted:
		return "", op.Errorf(op.CodeInvalidParams, "this takes a yes or a no; approve or reject it, with a note if you like")
	case len(reply) > maxNoteBytes:
		return "", op.Errorf(op.CodeTooLarge, "the answer is over the limit of 16 KiB")
	case a.Ask.Kind == store.AskText && reply == "":
		return "", op.Errorf(op.CodeInvalidParams, "this asks for an answer in words; give one, or reject it")
	case a.Ask.Kind == store.AskText:
		return reply, nil
	}
	i := slices.Index(a.Ask.Choices, decision.Reply)
	if number, err := strconv.Atoi(decision.Reply); i < 0 && err == nil {
		i = number - 1
	}
	if i < 0 || i >= len(a.Ask.Choices) {
		return "", op.Errorf(op.CodeInvalidParams, "this asks for one of %q; give its text or its number, or reject it", a.Ask.Choices)
	}
	return a.Ask.Choices[i], nil
}

func ruleOf(a api.Approval, decision api.Decision) (rule *store.Rule, err error) {
	switch offers := api.Offers(a.Request); {
	case decision.ForRun && (a.RunID == "" || offers == nil || !decision.Approve || decision.Edited != nil):
		err = op.Errorf(op.CodeInvalidParams, "only a tool call of an agent in a run, approved as it is, can be allowed for that run")
	case decision.Rule == 0:
	case decision.Rule < 0 || decision.Rule > len(offers):
		err = op.Errorf(op.CodeInvalidParams, "no such rule can be made from this; rules come from an agent's request to use a tool in a folder")
	case !decision.Approve || decision.Edited != nil:
		err = op.Errorf(op.CodeInvalidParams, "a rule is made by approving a request as it is")
	default:
		rule = &offers[decision.Rule-1]
	}
	return rule, err
}

// parseEdit reads edited text as a value of the kind that was shown. It returns
// nothing when the value is unchanged.
func parseEdit(shown store.Request, edited string) (json.RawMessage, error) {
	if strings.TrimSpace(edited) == "" {
		return nil, op.Errorf(op.CodeInvalidParams, "the edited value is empty; to refuse it, reject the approval")
	}
	if jsonval.IsTooDeep(edited) {
		return nil, op.Errorf(op.CodeTooLarge, "the edited value is over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	before, err := jsonval.Decode(shown.Value)
	if err != nil {
		return nil, err
	}
	after, err := api.ParseEdit(before, edited)
	if err != nil {
		return nil, err
	}
	replies, _ := before.([]any)
	if items, _ := after.([]any); shown.KeepLength && len(items) != len(replies) {
		return nil, op.Errorf(op.CodeInvalidParams, "the value holds the replies of %d nodes, so the edit must keep %[1]d items; to drop one, make it null", len(replies))
	}
	if _, isObject := after.(map[string]any); shown.Ask != nil && !isObject {
		return nil, op.Errorf(op.CodeInvalidParams, "a tool's input must stay a JSON object")
	}
	if jsonval.Equal(before, after) {
		return nil, nil
	}
	return jsonval.Encode(after), nil
}

func tooLate(a api.Approval) error {
	if a.RunID == "" && (a.Status == store.ApprovalWithdrawn || a.Status == store.ApprovalExpired) {
		return op.Errorf(api.CodeAlreadyDecided, "that request is %s: %s", a.Status, cmp.Or(a.Note, "its agent was told no"))
	}
	switch a.Status {
	case store.ApprovalExpired:
		return op.Errorf(api.CodeExpired, "that approval has expired; retry its run to be asked again")
	case store.ApprovalWithdrawn:
		return op.Errorf(api.CodeAlreadyDecided, "that approval was withdrawn, because its step was cancelled")
	default:
		return op.Errorf(api.CodeAlreadyDecided, "that approval was already %s by %s", a.Status, a.DecidedBy)
	}
}
