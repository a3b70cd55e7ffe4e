package inbox

import (
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/graph"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

const (
	maxQuestionBytes = 64 << 10
	maxChoices       = 50
	maxChoiceBytes   = 500
	// untilAnswered is the wait of a caller that cannot call again.
	untilAnswered = 10 * 365 * 24 * time.Hour
)

type question struct {
	Question  string   `json:"question" jsonschema:"With all that is needed to answer it, in Markdown."`
	Kind      string   `json:"kind,omitempty" jsonschema:"confirm (the default), choice or text."`
	Choices   []string `json:"choices,omitempty"`
	TimeoutMS *int64   `json:"timeout_ms,omitempty" jsonschema:"How long to wait; 0 returns the id at once."`
}

type wait struct {
	ID        string `json:"id"`
	TimeoutMS *int64 `json:"timeout_ms,omitempty"`
}

type answer struct {
	ID string `json:"id"`
	// Status is pending, answered, declined or withdrawn.
	Status string `json:"status"`
	Answer string `json:"answer,omitempty"`
	Note   string `json:"note,omitempty"`
	Next   string `json:"next,omitempty"`
}

func (in question) kind() (store.AskKind, error) {
	kind := store.AskKind(strings.ToLower(strings.TrimSpace(in.Kind)))
	if kind == "" {
		if kind = store.AskConfirm; len(in.Choices) > 0 {
			kind = store.AskChoice
		}
	}
	unfit := func(choice string) bool { return strings.TrimSpace(choice) == "" || len(choice) > maxChoiceBytes }
	switch distinct := len(slices.Compact(slices.Sorted(slices.Values(in.Choices)))); {
	case kind != store.AskConfirm && kind != store.AskChoice && kind != store.AskText:
		return "", op.Errorf(op.CodeInvalidParams, "kind must be confirm, choice or text, not %.40q", in.Kind)
	case strings.TrimSpace(in.Question) == "":
		return "", op.Errorf(op.CodeInvalidParams, "the question is blank")
	case len(in.Question) > maxQuestionBytes:
		return "", op.Errorf(op.CodeTooLarge, "the question is over the limit of 64 KiB")
	case kind != store.AskChoice && distinct > 0:
		return "", op.Errorf(op.CodeInvalidParams, "choices go only with the kind choice")
	case kind == store.AskChoice && (distinct < 2 || distinct > maxChoices || distinct < len(in.Choices) || slices.ContainsFunc(in.Choices, unfit)):
		return "", op.Errorf(op.CodeInvalidParams, "give 2 to %d choices that differ, each of 1 to %d bytes", maxChoices, maxChoiceBytes)
	}
	return kind, nil
}

func (s Services) ask(ctx context.Context, from op.Origin, in question) (answer, error) {
	in.Choices = dialect.ListOf(in.Choices, memory.Clean)
	kind, err := in.kind()
	if err != nil {
		return answer{}, err
	}
	id, err := s.put(ctx, from, store.Request{
		Question: memory.Clean(in.Question), Allowed: []string{graph.Approve, graph.Reject}, Ask: &store.Ask{Kind: kind, Agent: from.Client, Choices: in.Choices},
	}, time.Time{})
	if err != nil {
		return answer{}, err
	}
	return s.wait(ctx, from, wait{id, in.TimeoutMS})
}

func (s Services) wait(ctx context.Context, from op.Origin, in wait) (answer, error) {
	patience := dialect.UsualWait
	if from.Waiting != nil {
		patience = untilAnswered
	}
	if in.TimeoutMS != nil {
		patience = time.Duration(min(max(*in.TimeoutMS, 0), (24*time.Hour).Milliseconds())) * time.Millisecond
	}
	if from.Waiting != nil && patience > 0 {
		from.Waiting(in.ID)
		defer from.Waiting("")
	}
	a, err := s.await(ctx, from, in.ID, patience)
	if err != nil {
		return answer{}, err
	}
	reply := answer{ID: a.ID, Status: "answered", Answer: a.Reply, Note: a.Note}
	switch yesOrNo := a.Ask.Kind == store.AskConfirm || a.Ask.Kind == store.AskPermission; {
	case a.Status == store.ApprovalPending:
		reply.Status, reply.Next = "pending", "Call ask_operator_wait with this id. Silence is not a yes."
	case a.Status == store.ApprovalApproved && yesOrNo:
		reply.Answer = "yes"
	case a.Status == store.ApprovalRejected && yesOrNo:
		reply.Answer = "no"
	case a.Status == store.ApprovalRejected:
		reply.Status = "declined"
	case a.Status != store.ApprovalApproved:
		reply.Status = "withdrawn"
	}
	return reply, nil
}
