package inbox

import (
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

const (
	maxQuestionBytes = 64 << 10
	maxChoices       = 50
	maxChoiceBytes   = 500
	// untilAnswered is the timeout for a caller that cannot call again, such as a call node.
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

// kind validates the question and returns its kind. If no kind is given, a question with choices is a choice.
func (in question) kind() (store.AskKind, error) {
	kind := store.AskKind(strings.ToLower(strings.TrimSpace(in.Kind)))
	if kind == "" {
		kind = store.AskConfirm
		if len(in.Choices) > 0 {
			kind = store.AskChoice
		}
	}

	switch {
	case kind != store.AskConfirm && kind != store.AskChoice && kind != store.AskText:
		return "", op.Errorf(op.CodeInvalidParams, "kind must be confirm, choice or text, not %.40q", in.Kind)
	case strings.TrimSpace(in.Question) == "":
		return "", op.Errorf(op.CodeInvalidParams, "the question is blank")
	case len(in.Question) > maxQuestionBytes:
		return "", op.Errorf(op.CodeTooLarge, "the question is over the limit of 64 KiB")
	case kind != store.AskChoice && len(in.Choices) > 0:
		return "", op.Errorf(op.CodeInvalidParams, "choices can be given only when kind is choice")
	case kind == store.AskChoice && !areValidChoices(in.Choices):
		return "", op.Errorf(op.CodeInvalidParams, "give 2 to %d different choices, each of 1 to %d bytes",
			maxChoices, maxChoiceBytes)
	}
	return kind, nil
}

func areValidChoices(choices []string) bool {
	if len(choices) < 2 || len(choices) > maxChoices {
		return false
	}
	for i, choice := range choices {
		isDuplicate := slices.Contains(choices[:i], choice)
		if isDuplicate || strings.TrimSpace(choice) == "" || len(choice) > maxChoiceBytes {
			return false
		}
	}
	return true
}

func (s Services) ask(ctx context.Context, from op.Origin, in question) (answer, error) {
	in.Choices = dialect.ListOf(in.Choices, memory.Clean)
	kind, err := in.kind()
	if err != nil {
		return answer{}, err
	}
	request := store.Request{
		Question: memory.Clean(in.Question),
		Allowed:  []string{graph.Approve, graph.Reject},
		Ask:      &store.Ask{Kind: kind, Agent: from.Client, Choices: in.Choices},
	}
	id, err := s.enqueue(ctx, from, approval.OutsideRequest{Request: request})
	if err != nil {
		return answer{}, err
	}
	return s.wait(ctx, from, wait{ID: id, TimeoutMS: in.TimeoutMS})
}

func (s Services) wait(ctx context.Context, from op.Origin, in wait) (answer, error) {
	timeout := dialect.DefaultWait
	if from.Waiting != nil {
		timeout = untilAnswered
	}
	if in.TimeoutMS != nil {
		timeout = time.Duration(min(max(*in.TimeoutMS, 0), (24*time.Hour).Milliseconds())) * time.Millisecond
	}
	if from.Waiting != nil && timeout > 0 {
		from.Waiting(in.ID)
		defer from.Waiting("")
	}

	latest, err := s.await(ctx, from, in.ID, timeout)
	if err != nil {
		return answer{}, err
	}
	return answerOf(latest), nil
}

// answerOf turns the state of a question into the reply to the agent that asked.
func answerOf(a api.Approval) answer {
	reply := answer{ID: a.ID, Status: "answered", Answer: a.Reply, Note: a.Note}
	yesOrNo := a.Ask.Kind == store.AskConfirm || a.Kind().IsAboutTool()
	switch {
	case a.Status == store.ApprovalPending:
		reply.Status = "pending"
		reply.Next = "Call ask_operator_wait with this id. Silence is not a yes."
	case a.Status == store.ApprovalApproved && yesOrNo:
		reply.Answer = "yes"
	case a.Status == store.ApprovalRejected && yesOrNo:
		reply.Answer = "no"
	case a.Status == store.ApprovalRejected:
		reply.Status = "declined"
	case a.Status != store.ApprovalApproved:
		reply.Status = "withdrawn"
	}
	return reply
}
