package agentgraph

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// launch is the arguments that the two starting tools share.
type launch struct {
	GraphID        string          `json:"graph_id" jsonschema:"A stored graph, or a template's id."`
	Input          json.RawMessage `json:"input,omitempty" jsonschema:"Any JSON value. The members of an object become state keys."`
	GraphVersion   string          `json:"graph_version,omitempty" jsonschema:"The current one by default."`
	ThreadID       string          `json:"thread_id,omitempty" jsonschema:"A label that is echoed back."`
	IdempotencyKey string          `json:"idempotency_key,omitempty" jsonschema:"The same key returns the same run and starts no other."`
	Budgets        op.Object       `json:"budgets,omitzero" jsonschema:"Any of max_nodes, max_llm_calls, max_wall_clock_ms, max_tokens and max_cost."`
	ApproveBefore  string          `json:"approve_before,omitempty" jsonschema:"A node before which the run waits for the operator."`
	DryRun         bool            `json:"dry_run,omitempty" jsonschema:"Rehearse with placeholder replies, calling no model."`
}

type executeArguments struct {
	launch
	Mode string `json:"mode,omitempty" jsonschema:"sync (the default), or async to return at once."`
	patience
}

type startArguments struct {
	launch
	Checkpoint bool `json:"checkpoint,omitempty" jsonschema:"Hold the run before its first node, until graph_run_resume."`
}

type startedRun struct {
	RunID        string `json:"run_id"`
	Status       string `json:"status"`
	ThreadID     orNull `json:"thread_id"`
	StorageClass string `json:"storage_class"`
	Cancellation string `json:"cancellation"`
	*heldRun
}

// heldRun is what a start with a checkpoint adds.
type heldRun struct {
	checkpointMark
	Checkpoint       checkpointRecord `json:"checkpoint"`
	ResumeCapability string           `json:"resume_capability"`
}

func (l launch) input() json.RawMessage { return l.Input }

// warnOfInput makes a tool that starts a run say what was taken out of the input.
func warnOfInput[In interface{ input() json.RawMessage }](
	s Services, start func(context.Context, op.Origin, In) (envelope, error),
) func(context.Context, op.Origin, In) (envelope, error) {
	return func(ctx context.Context, from op.Origin, in In) (envelope, error) {
		started, err := start(ctx, from, in)
		if err != nil {
			return started, err
		}
		input, err := jsonval.Decode(in.input())
		started.Warning = s.Filter.ExplainValue(input)
		return started, err
	}
}

func (s Services) execute(ctx context.Context, from op.Origin, in executeArguments) (envelope, error) {
	if err := in.check(); err != nil {
		return envelope{}, err
	}
	async := in.Mode == "async"
	started, err := s.launch(ctx, from, in.launch, false, "execute", async)
	switch {
	case err != nil:
		return envelope{}, err
	case async:
		return reply(s.acknowledge(started, "accepted", in.ThreadID)).ofRun(started), nil
	}
	return s.waitForRun(ctx, from, waitArguments{RunID: started.ID, patience: in.patience})
}

func (s Services) startRun(ctx context.Context, from op.Origin, in startArguments) (envelope, error) {
	started, err := s.launch(ctx, from, in.launch, in.Checkpoint, "start")
	if err != nil {
		return envelope{}, err
	}
	acknowledged := s.acknowledge(started, "running", in.ThreadID)
	if in.Checkpoint {
		c, err := s.Runs.Checkpoint(ctx, run.CheckpointRef{RunID: started.ID})
		if err != nil {
			return envelope{}, err
		}
		record := s.describeCheckpoint(c)
		acknowledged.heldRun = &heldRun{checkpointMark{record.CheckpointID, record.CheckpointDigest}, record, record.ResumeCapability}
	}
	return reply(acknowledged).ofRun(started), nil
}

func (s Services) acknowledge(started api.Run, status, thread string) startedRun {
	if started.Status != api.RunRunning { // it is queued or held, or this is a repeat
		status = statusOf(started)
	}
	return startedRun{RunID: started.ID, Status: status, ThreadID: orNull(thread), StorageClass: s.storageClass(activeClass), Cancellation: cancellation}
}

// launch starts a run. how is what else makes the request differ from another.
func (s Services) launch(ctx context.Context, from op.Origin, in launch, checkpoint bool, how ...any) (api.Run, error) {
	if len(in.Input) > jsonval.MaxBytes {
		return api.Run{}, op.Errorf(op.CodeTooLarge, "the input is over the limit of 4 MiB")
	}
	if err := s.checkIdempotencyKey(in.IdempotencyKey); err != nil {
		return api.Run{}, err
	}
	budgets, err := readBudgets(in.Budgets)
	if err != nil {
		return api.Run{}, err
	}
	input, err := jsonval.Decode(in.Input)
	if err != nil {
		return api.Run{}, err
	}
	plan, err := s.planFor(ctx, in)
	if err != nil {
		return api.Run{}, err
	}
	request := run.Request{Input: jsonval.Value{Any: input}, Budgets: budgets, Thread: in.ThreadID}
	call := callOf(from, in.IdempotencyKey, how, plan.Version, request, in.DryRun, checkpoint)
	return s.Start(ctx, from, run.Order{Plan: plan, Request: request, DryRun: in.DryRun, Checkpoint: checkpoint, Call: call})
}

func (s Services) planFor(ctx context.Context, in launch) (plan *graph.Plan, err error) {
	if in.GraphVersion == "" {
		plan, err = s.Graphs.Find(ctx, in.GraphID)
	} else {
		_, plan, err = s.Graphs.Get(ctx, in.GraphID, in.GraphVersion)
	}
	if err != nil {
		return nil, err
	}
	return catalog.Gate(plan, in.ApproveBefore)
}

func readBudgets(given op.Object) (api.Budgets, error) {
	if !given.Given() {
		return api.Budgets{}, nil
	}
	var limits map[string]json.Number
	if json.Unmarshal(given.RawMessage, &limits) != nil || len(limits) == 0 {
		return api.Budgets{}, op.Errorf(api.CodeInvalidBudgets, `budgets must be an object of numbers, such as {"max_llm_calls": 10}`)
	}
	var budgets api.Budgets
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		limit, _ := jsonval.Number(limits[name])
		if name == "max_cost" {
			if budgets.Cost = limit; limit <= 0 {
				return budgets, op.Errorf(api.CodeInvalidBudgets, "budgets.max_cost must be a positive number")
			}
			continue
		}
		if limit < 1 || limit > 1e12 || limit != math.Trunc(limit) {
			return budgets, op.Errorf(api.CodeInvalidBudgets, "budgets.%s must be a whole number from 1 to 10^12", name)
		}
		switch name {
		case "max_nodes":
			budgets.Nodes = int(limit)
		case "max_llm_calls":
			budgets.LLMCalls = int(limit)
		case "max_tokens":
			budgets.Tokens = int(limit)
		case "max_wall_clock_ms":
			budgets.WallClockMS = int64(limit)
		default:
			return budgets, op.Errorf(api.CodeInvalidBudgets, "there is no budget %q; they are max_nodes, max_llm_calls, max_wall_clock_ms, max_tokens and max_cost", name)
		}
	}
	return budgets, nil
}
