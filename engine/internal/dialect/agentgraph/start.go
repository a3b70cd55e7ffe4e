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

// launch holds the arguments that graph_execute and graph_run_start share.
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
	waitOptions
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
	*checkpointedRun
}

// checkpointedRun holds the fields that the reply gains if the run was started with a checkpoint.
type checkpointedRun struct {
	checkpointLabel
	Checkpoint       checkpointRecord `json:"checkpoint"`
	ResumeCapability string           `json:"resume_capability"`
}

func (l launch) input() json.RawMessage { return l.Input }

// warnOfInput wraps a tool that starts a run, so that its reply warns of any text that was removed from the input.
func warnOfInput[In interface{ input() json.RawMessage }](s Services, start handler[In]) handler[In] {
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

// execute starts a run and, unless the mode is async, waits for it.
func (s Services) execute(ctx context.Context, from op.Origin, in executeArguments) (envelope, error) {
	if err := in.check(); err != nil {
		return envelope{}, err
	}
	async := in.Mode == "async"
	started, err := s.launch(ctx, from, in.launch, false, "execute", async)
	if err != nil {
		return envelope{}, err
	}
	if async {
		return reply(s.acknowledge(started, "accepted", in.ThreadID)).ofRun(started), nil
	}
	return s.waitForRun(ctx, from, waitArguments{RunID: started.ID, waitOptions: in.waitOptions})
}

func (s Services) startRun(ctx context.Context, from op.Origin, in startArguments) (envelope, error) {
	started, err := s.launch(ctx, from, in.launch, in.Checkpoint, "start")
	if err != nil {
		return envelope{}, err
	}
	acknowledged := s.acknowledge(started, "running", in.ThreadID)
	if in.Checkpoint {
		checkpoint, err := s.Runs.Checkpoint(ctx, run.CheckpointRef{RunID: started.ID})
		if err != nil {
			return envelope{}, err
		}
		record := s.describeCheckpoint(checkpoint)
		acknowledged.checkpointedRun = &checkpointedRun{
			checkpointLabel:  checkpointLabel{CheckpointID: record.CheckpointID, CheckpointDigest: record.CheckpointDigest},
			Checkpoint:       record,
			ResumeCapability: record.ResumeCapability,
		}
	}
	return reply(acknowledged).ofRun(started), nil
}

// acknowledge returns the reply to a start. The status argument is the word to use if the run is running.
func (s Services) acknowledge(started api.Run, status, thread string) startedRun {
	if started.Status != api.RunRunning { // the run is queued or held, or an earlier call started it
		status = statusOf(started)
	}
	return startedRun{
		RunID:        started.ID,
		Status:       status,
		ThreadID:     orNull(thread),
		StorageClass: s.storageClass(activeStorageClass),
		Cancellation: cancellation,
	}
}

// launch starts a run. The identity values are digested with the request, so that an idempotency key that is
// reused with another tool or mode counts as a conflict.
func (s Services) launch(
	ctx context.Context, from op.Origin, in launch, checkpoint bool, identity ...any,
) (api.Run, error) {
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
	call := callOf(from, in.IdempotencyKey, identity, plan.Version, request, in.DryRun, checkpoint)
	return s.Start(ctx, from, run.StartRequest{
		Plan:       plan,
		Request:    request,
		DryRun:     in.DryRun,
		Checkpoint: checkpoint,
		Call:       call,
	})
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

// readBudgets validates the budgets argument. Names are checked in sorted order, so the same input gives the
// same error.
func readBudgets(given op.Object) (api.Budgets, error) {
	if !given.Given() {
		return api.Budgets{}, nil
	}
	var limits map[string]json.Number
	if err := json.Unmarshal(given.RawMessage, &limits); err != nil || len(limits) == 0 {
		return api.Budgets{}, op.Errorf(api.CodeInvalidBudgets,
			`budgets must be an object of numbers, such as {"max_llm_calls": 10}`)
	}

	var budgets api.Budgets
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		limit, _ := jsonval.Number(limits[name])
		if err := setBudget(&budgets, name, limit); err != nil {
			return api.Budgets{}, err
		}
	}
	return budgets, nil
}

func setBudget(budgets *api.Budgets, name string, limit float64) error {
	if name == "max_cost" {
		if limit <= 0 {
			return op.Errorf(api.CodeInvalidBudgets, "budgets.max_cost must be a positive number")
		}
		budgets.Cost = limit
		return nil
	}

	if limit < 1 || limit > 1e12 || limit != math.Trunc(limit) {
		return op.Errorf(api.CodeInvalidBudgets, "budgets.%s must be a whole number from 1 to 10^12", name)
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
		return op.Errorf(api.CodeInvalidBudgets,
			"there is no budget %q; they are max_nodes, max_llm_calls, max_wall_clock_ms, max_tokens and max_cost", name)
	}
	return nil
}
