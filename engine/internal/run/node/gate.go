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

// askOperator passes only on a decision in the queue. Nothing in the state, and
// so nothing in an input or a reply, can stand in for one.
func (services Services) askOperator(ctx context.Context, s *run.Step, config *graph.Gate) error {
	question := approval.Question{RunID: s.RunID(), Step: s.Path(), Request: gateRequest(s, config)}
	if config.Expiry > 0 {
		question.ExpiresAt = time.Now().Add(config.Expiry)
	}
	decided, err := services.decision(ctx, s, question)
	if err != nil {
		return err
	}
	return obey(s, config, decided)
}

// decision asks, and returns the approval once it is settled.
func (services Services) decision(ctx context.Context, s *run.Step, question approval.Question) (api.Approval, error) {
	if err := s.Sync(ctx); err != nil {
		return api.Approval{}, err
	}
	ticket, err := services.ask(ctx, s, question)
	if err != nil {
		return api.Approval{}, err
	}
	defer ticket.Close()
	if err := s.Await(ctx, ticket.ID, ticket.Settled); errors.Is(err, run.ErrAbandoned) {
		return api.Approval{}, errors.Join(err, ticket.Withdraw(context.WithoutCancel(ctx)))
	} else if err != nil {
		return api.Approval{}, err
	}
	return services.Approvals.Outcome(ctx, ticket.ID)
}

// ask puts a question in the queue, and waits for room there if it must. The step keeps its item's place meanwhile,
// so that a map begins no more items than the queue can take.
func (services Services) ask(ctx context.Context, s *run.Step, question approval.Question) (*approval.Ticket, error) {
	for {
		room := services.Approvals.NextRoom()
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
		Question: render(s, config.Prompt, config.ValueKey), ValueKey: config.ValueKey, Value: jsonval.Encode(value),
		Audience: config.Audience, Allowed: config.Allowed, OnApprove: []string{}, OnReject: config.OnReject,
		KeepLength: len(inside) == 0 && s.Gathered(key),
	}
	if asked, _ := lookUp(s, config.PromptKey); asked != nil {
		request.Question = jsonval.Pretty(asked)
	}
	for pending := slices.Clone(s.Node().Next); len(pending) > 0 && len(request.OnApprove) < shownSuccessors; pending = pending[1:] {
		if next := pending[0]; next != s.Node() && !slices.Contains(request.OnApprove, next.ID) {
			request.OnApprove, pending = append(request.OnApprove, next.ID), append(pending, next.Routes...)
		}
	}
	return request
}

func obey(s *run.Step, config *graph.Gate, a api.Approval) error {
	decision := map[string]any{"decision": graph.Approve, "note": a.Note, "decided_by": a.DecidedBy, "edited": a.Edited != nil}
	switch {
	case a.Status == store.ApprovalApproved && a.Edited != nil:
		value, err := jsonval.Decode(a.Edited)
		if err != nil {
			return err
		}
		key, inside, _, _ := jsonval.Locate(config.ValueKey, s.Get)
		whole, _ := s.Get(key)
		s.Revise(key, jsonval.Replace(whole, inside, value))
	case a.Status == store.ApprovalApproved:
	case a.Status == store.ApprovalRejected && config.OnReject != "":
		decision["decision"] = graph.Reject
		s.Set(config.NoteKey, a.Note)
		s.Route(config.OnReject)
	case a.Status == store.ApprovalRejected:
		return approval.Refusal(a)
	default:
		return op.Errorf(api.CodeExpired, "nobody decided within %s, by this machine's clock", config.Expiry)
	}
	s.Set(config.OutputKey, decision)
	return nil
}
