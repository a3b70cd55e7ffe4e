package node

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// shownSuccessors is how many of the nodes after a gate its approval names.
const shownSuccessors = 6

// runGate waits for a decision in the approval queue. Nothing in the state, and so nothing in an input or a reply,
// can take the place of that decision.
func (services Services) runGate(ctx context.Context, s *run.Step, config *graph.Gate) error {
	question := approval.Question{RunID: s.RunID(), Step: s.Path(), Request: gateRequest(s, config)}
	if err := services.addWork(ctx, s, config, &question.Request); err != nil {
		return err
	}
	if config.Expiry > 0 {
		question.ExpiresAt = time.Now().Add(config.Expiry)
	}
	decided, err := services.awaitDecision(ctx, s, question)
	if err != nil {
		return err
	}
	if decided.Pick && decided.Status == store.ApprovalApproved {
		others := slices.DeleteFunc(decided.Work.Names(), func(name string) bool { return name == decided.Reply })
		if err := s.LogPick(ctx, run.Pick{Worktree: decided.Reply, Others: others}); err != nil {
			return err
		}
	}
	return applyDecision(s, config, decided)
}

// addWork has a gate show what waits in the worktrees of the steps before it.
func (services Services) addWork(
	ctx context.Context, s *run.Step, config *graph.Gate, request *store.Request,
) (err error) {
	if request.Work, err = services.Agents.Changes.Before(ctx, s, config.Pick); err != nil || !config.Pick || s.DryRun() {
		return err
	}
	request.Pick = true
	if len(request.Choices()) == 0 {
		return op.Errorf(api.CodeNoChanges, "there is nothing to pick, since no step before it changed a worktree%s",
			firstFailureIn(request.Work))
	}
	return nil
}

func firstFailureIn(work *api.Work) string {
	if work == nil {
		return ""
	}
	for _, worktree := range work.Worktrees {
		if worktree.Failure != "" {
			return ". In " + worktree.Name + ", " + worktree.Failure
		}
	}
	return ""
}

// awaitDecision asks the operator, and returns the approval once it is no longer pending.
func (services Services) awaitDecision(
	ctx context.Context, s *run.Step, question approval.Question,
) (api.Approval, error) {
	if err := s.Sync(ctx); err != nil {
		return api.Approval{}, err
	}
	ticket, err := services.ask(ctx, s, question)
	if err != nil {
		return api.Approval{}, err
	}
	defer ticket.Close()

	err = s.Await(ctx, ticket.ID, ticket.Resolved)
	if errors.Is(err, run.ErrAbandoned) {
		return api.Approval{}, errors.Join(err, ticket.Withdraw(context.WithoutCancel(ctx)))
	}
	if err != nil {
		return api.Approval{}, err
	}
	return services.Approvals.GetVerified(ctx, ticket.ID)
}

// ask puts a question in the queue, and waits for room if the queue is full. Meanwhile the step's item still counts
// against its map's max_parallelism, so that a map begins no more items than the queue can take.
func (services Services) ask(ctx context.Context, s *run.Step, question approval.Question) (*approval.Ticket, error) {
	for {
		room := services.Approvals.NextVacancy()
		ticket, err := services.Approvals.Ask(context.WithoutCancel(ctx), question)
		if !op.HasCode(err, api.CodeApprovalCapacity) {
			return ticket, err
		}
		s.Observe(api.StepQueued, "", "", "waits for room among the pending approvals", api.Usage{})
		if err := s.Await(ctx, "", room); err != nil {
			return nil, err
		}
	}
}

func gateRequest(s *run.Step, config *graph.Gate) store.Request {
	key, inside, _, _ := jsonval.Locate(config.ValueKey, s.Get)
	value, _ := read(s, config.ValueKey)
	s.Fail(s.Reserve(jsonval.Measure(value, math.MaxInt).Bytes))
	if s.Err() != nil {
		return store.Request{}
	}

	request := store.Request{
		Question:   render(s, config.Prompt, config.ValueKey),
		ValueKey:   config.ValueKey,
		Value:      jsonval.Encode(value),
		Audience:   config.Audience,
		Allowed:    config.Allowed,
		OnApprove:  successorsOf(s.Node()),
		OnReject:   config.OnReject,
		KeepLength: len(inside) == 0 && s.Gathered(key),
	}
	if question, _ := lookUp(s, config.PromptKey); question != nil {
		request.Question = jsonval.Pretty(question)
	}
	return request
}

// successorsOf returns the ids of the first few nodes after a gate, nearest first.
func successorsOf(gate *graph.Vertex) []string {
	ids := []string{}
	queue := slices.Clone(gate.Next)
	for len(queue) > 0 && len(ids) < shownSuccessors {
		next := queue[0]
		queue = queue[1:]
		if next != gate && !slices.Contains(ids, next.ID) {
			ids = append(ids, next.ID)
			queue = append(queue, next.Routes...)
		}
	}
	return ids
}

// applyDecision carries out the operator's decision: it stores an edit, or follows on_reject, or fails the step.
func applyDecision(s *run.Step, config *graph.Gate, decided api.Approval) error {
	decision := map[string]any{
		"decision":   graph.Approve,
		"note":       decided.Note,
		"decided_by": decided.DecidedBy,
		"edited":     decided.Edited != nil,
	}
	if decided.Pick {
		decision["picked"] = decided.Reply
	}
	switch {
	case decided.Status == store.ApprovalApproved:
		if err := applyEdit(s, config.ValueKey, decided.Edited); err != nil {
			return err
		}
	case decided.Status == store.ApprovalRejected && config.OnReject != "":
		decision["decision"] = graph.Reject
		s.Set(config.NoteKey, decided.Note)
		s.Route(config.OnReject)
	case decided.Status == store.ApprovalRejected:
		return approval.Refusal(decided)
	default:
		return op.Errorf(api.CodeExpired, "nobody decided within %s, by this machine's clock", config.Expiry)
	}
	s.Set(config.OutputKey, decision)
	return nil
}

// applyEdit replaces the value at a path with the operator's edit, if there is an edit.
func applyEdit(s *run.Step, path string, edited []byte) error {
	if edited == nil {
		return nil
	}
	value, err := jsonval.Decode(edited)
	if err != nil {
		return err
	}
	key, inside, _, _ := jsonval.Locate(path, s.Get)
	whole, _ := s.Get(key)
	s.Revise(key, jsonval.Replace(whole, inside, value))
	return nil
}
