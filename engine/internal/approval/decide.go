package approval

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/host/all"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const maxNoteBytes = 16 << 10

// Decide records the operator's answer. The first answer wins, and a later one is told so, unless it is the same call
// sent again.
func (q *Queue) Decide(ctx context.Context, decision api.Decision, by string, call store.Call) (api.Approval, error) {
	asked, err := q.Get(ctx, decision.ID)
	if err != nil {
		return asked, err
	}
	if err := q.notary.CheckApproval(ctx, asked.ID); err != nil {
		return asked, err
	}
	if _, err := q.store.Repeat(ctx, call); err == nil {
		return asked, nil
	}
	if asked.Status != store.ApprovalPending {
		return asked, errTooLate(asked)
	}

	if asked.Kind() == store.KindPermission && asked.Ask.PromptShown != "" {
		return q.decideBesideOwnPrompt(ctx, asked, decision, by, call)
	}
	return q.decidePending(ctx, asked, decision, by, call)
}

// decideBesideOwnPrompt is Decide for an agent that may have been answered in its own terminal, or may only be answered
// there. It records no decision that would have no effect.
func (q *Queue) decideBesideOwnPrompt(
	ctx context.Context, asked api.Approval, decision api.Decision, by string, call store.Call,
) (api.Approval, error) {
	if decision.There {
		q.release(asked.ID)
		return q.Get(ctx, asked.ID)
	}
	if err := q.options.CheckSession(ctx, asked.Ask.Session); err != nil {
		return asked, err
	}
	done, err := q.presence.beginDecision(ctx, asked.ID)
	if err != nil {
		return asked, err
	}
	defer done()
	return q.decidePending(ctx, asked, decision, by, call)
}

func (q *Queue) decidePending(
	ctx context.Context, asked api.Approval, decision api.Decision, by string, call store.Call,
) (_ api.Approval, err error) {
	result := outcome{status: store.ApprovalExpired}
	hasExpired := !asked.ExpiresAt.IsZero() && !time.Now().Before(asked.ExpiresAt) // its timer may be late
	if !hasExpired {
		result, err = q.checkedOutcome(ctx, asked, decision)
		if err != nil {
			return asked, err
		}
		result.by = by
		result.call = call
	}
	won, err := q.resolve(ctx, asked.ID, result)
	if err != nil {
		return asked, err
	}
	decided, err := q.Get(context.WithoutCancel(ctx), asked.ID)
	if err != nil {
		return decided, err
	}
	if !won || hasExpired {
		return decided, errTooLate(decided)
	}
	if decided.ForWorktrees {
		return decided, q.approveCovered(context.WithoutCancel(ctx), decided)
	}
	return decided, nil
}

// checkedOutcome returns the outcome of a decision as it may be stored, once it is known that it can be acted on.
func (q *Queue) checkedOutcome(ctx context.Context, asked api.Approval, decision api.Decision) (outcome, error) {
	result, err := outcomeOf(asked, decision)
	if err != nil {
		return result, err
	}
	if result.answer.Edited != nil {
		if err := q.options.CheckEdit(ctx, asked, result.answer.Edited); err != nil {
			return result, err
		}
	}
	return q.storable(asked, result)
}

// outcomeOf checks a decision against what the approval allows.
func outcomeOf(asked api.Approval, decision api.Decision) (result outcome, err error) {
	if decision.There {
		if asked.Kind().IsAskedByGraph() || !asked.Ask.OwnPrompt {
			return result, op.Errorf(api.CodeNotAllowed,
				"whoever asks this has no prompt of its own, so it must be decided here")
		}
		return outcome{status: store.ApprovalWithdrawn, answer: store.Answer{Note: leftToOwnPrompt}}, nil
	}

	verb := graph.Reject
	result.status = store.ApprovalRejected
	if decision.Approve {
		verb = graph.Approve
		result.status = store.ApprovalApproved
		result.erasure = erasureOf(asked.Request)
	}
	if !slices.Contains(asked.Allowed, verb) {
		return result, op.Errorf(api.CodeNotAllowed, "this gate does not allow %q; to stop the run, cancel it", verb)
	}
	if len(decision.Note) > maxNoteBytes {
		return result, op.Errorf(op.CodeTooLarge, "the note is over the limit of 16 KiB")
	}

	if decision.ForWorktrees && (!isCoveredByWorktreeGrant(asked.Request) || !decision.Approve || decision.Edited != nil) {
		return result, invalid("only an edit or a confined command in a run's worktree, approved as it is, " +
			"can allow all the others")
	}

	result.answer = store.Answer{Note: decision.Note, ForRun: decision.ForRun, ForWorktrees: decision.ForWorktrees}
	if result.answer.Edited, err = editOf(asked, decision); err != nil {
		return result, err
	}
	if result.answer.Reply, err = replyOf(asked, decision); err != nil {
		return result, err
	}
	result.rules, err = rulesOf(asked, decision)
	return result, err
}

func invalid(format string, args ...any) error {
	return op.Errorf(op.CodeInvalidParams, format, args...)
}

// editOf returns the edited value of a decision, or nothing if the value is unchanged.
func editOf(asked api.Approval, decision api.Decision) (json.RawMessage, error) {
	switch {
	case decision.Edited == nil:
		return nil, nil
	case !decision.Approve:
		return nil, invalid("only an approval can carry an edited value")
	case asked.Kind() == store.KindCheckpoint:
		return nil, invalid("a checkpoint is approved as it is; to change a value, fork the run")
	case asked.Kind() != store.KindGate && !asked.Ask.Editable:
		return nil, invalid("%s takes no edit; reject it, with a note that says what to change", asked.Ask.Agent)
	}
	return parseEdit(asked.Request, *decision.Edited)
}

// replyOf returns the answer to a question that asks for a choice or a text.
func replyOf(asked api.Approval, decision api.Decision) (string, error) {
	reply := strings.TrimSpace(decision.Reply)
	if asked.Pick && decision.Approve {
		return worktreeNamed(asked, reply)
	}
	takesReply := decision.Approve && asked.Kind() == store.KindQuestion && asked.Ask.Kind != store.AskConfirm
	switch {
	case !takesReply && reply == "":
		return "", nil
	case !takesReply:
		return "", invalid("this takes a yes or a no; approve or reject it, with a note if you like")
	case len(reply) > maxNoteBytes:
		return "", op.Errorf(op.CodeTooLarge, "the answer is over the limit of 16 KiB")
	case asked.Ask.Kind == store.AskChoice:
		return choiceNamed(asked.Ask.Choices, decision.Reply)
	case reply == "":
		return "", invalid("this asks for an answer in words; give one, or reject it")
	}
	return reply, nil
}

// worktreeNamed takes a worktree to pick by its name, its number, or the name of its host.
func worktreeNamed(asked api.Approval, typed string) (string, error) {
	choices := asked.Choices()
	if known, isKnown := all.CalledBy(typed); isKnown {
		typed = known.Name()
	}
	var named, described []string
	for _, worktree := range asked.Work.Worktrees {
		number := slices.Index(choices, worktree.Name) + 1
		if number == 0 {
			continue
		}
		described = append(described, fmt.Sprintf("%d for %s", number, cmp.Or(worktree.Host, worktree.Name)))
		isMeant := typed == "" || slices.Contains([]string{worktree.Name, worktree.Host, strconv.Itoa(number)}, typed)
		if isMeant {
			named = append(named, worktree.Name)
		}
	}
	if len(named) != 1 {
		return "", invalid("this asks which work to keep; answer %s, or reject it", strings.Join(described, ", "))
	}
	return named[0], nil
}

// choiceNamed takes a choice by its text, or else by its number.
func choiceNamed(choices []string, typed string) (string, error) {
	if slices.Contains(choices, typed) {
		return typed, nil
	}
	number, err := strconv.Atoi(typed)
	if err != nil || number < 1 || number > len(choices) {
		return "", invalid("this asks for one of %q; give its text or its number, or reject it", choices)
	}
	return choices[number-1], nil
}

// parseEdit reads edited text as a value of the kind that was shown. It returns nothing if the value is unchanged.
func parseEdit(shown store.Request, edited string) (json.RawMessage, error) {
	if strings.TrimSpace(edited) == "" {
		return nil, invalid("the edited value is empty; to refuse it, reject the approval")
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

	itemsBefore, _ := before.([]any)
	itemsAfter, _ := after.([]any)
	if shown.KeepLength && len(itemsAfter) != len(itemsBefore) {
		return nil, invalid("the value holds the replies of %d nodes, so the edit must keep %[1]d items; "+
			"to drop one, make it null", len(itemsBefore))
	}
	_, isObject := after.(map[string]any)
	if shown.Ask != nil && !isObject {
		return nil, invalid("a tool's input must stay a JSON object")
	}
	if jsonval.Equal(before, after) {
		return nil, nil
	}
	return jsonval.Encode(after), nil
}

// errTooLate says why an approval can no longer be decided.
func errTooLate(late api.Approval) error {
	hasLapsed := late.Status == store.ApprovalWithdrawn || late.Status == store.ApprovalExpired
	switch {
	case hasLapsed && late.Kind().IsOutsideRuns():
		reason := cmp.Or(late.Note, "its agent was told no")
		return op.Errorf(api.CodeAlreadyDecided, "that request is %s: %s", late.Status, reason)
	case late.Status == store.ApprovalExpired:
		return op.Errorf(api.CodeExpired, "that approval has expired; retry its run to be asked again")
	case late.Status == store.ApprovalWithdrawn:
		return op.Errorf(api.CodeAlreadyDecided, "that approval was withdrawn, because its step was cancelled")
	}
	return op.Errorf(api.CodeAlreadyDecided, "that approval was already %s by %s", late.Status, late.DecidedBy)
}
