package agentgraph

import (
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// The values of resume_capability. Only a graph that calls nothing is deterministic.
const (
	localResume = "deterministic_local_resume"
	logResume   = "resume_from_log"
)

// signedCheckpoint is the part of a checkpoint that its digest covers.
type signedCheckpoint struct {
	CheckpointID     string            `json:"checkpoint_id"`
	RunID            string            `json:"run_id"`
	GraphID          string            `json:"graph_id"`
	GraphVersion     string            `json:"graph_version"`
	NextNodeCursor   orNull            `json:"next_node_cursor"`
	NextNodes        []string          `json:"next_nodes"`
	State            map[string]any    `json:"state"`
	StateDigest      string            `json:"state_digest"`
	Budgets          *api.Budgets      `json:"budgets"`
	BudgetCounters   api.Spent         `json:"budget_counters"`
	Dependencies     dependencySummary `json:"dependency_summary"`
	DependencyDigest string            `json:"dependency_digest"`
	TerminalCursor   int               `json:"terminal_cursor"`
	EventCursor      int               `json:"event_cursor"`
	CreatedAt        orNull            `json:"created_at"`
}

type checkpointRecord struct {
	signedCheckpoint
	CheckpointDigest string `json:"checkpoint_digest"`
	ConsumedAt       orNull `json:"consumed_at"`
	Status           string `json:"status"`
	ResumeCapability string `json:"resume_capability"`
}

type dependencySummary struct {
	Classification  string           `json:"classification"`
	Eligible        bool             `json:"eligible"`
	NodeTypes       []graph.NodeType `json:"node_types"`
	Chain           []string         `json:"chain"`
	SourceWitnesses struct {
		Required  bool     `json:"required"`
		Validated []string `json:"validated"`
	} `json:"source_witnesses"`
	External bool `json:"external_dependencies"`
}

var reachingOut = []graph.NodeType{graph.TypeCall, graph.TypeGate, graph.TypeCode, graph.TypeAgent, graph.TypeTask, graph.TypePlanner, graph.TypeTaskList}

func dependenciesOf(plan *graph.Plan) dependencySummary {
	d := dependencySummary{Classification: localResume, Eligible: true, Chain: plan.NodeIDs()}
	d.SourceWitnesses.Validated = []string{}
	for v := range plan.Everywhere() {
		if llm, ok := v.Config.(*graph.LLM); ok || slices.Contains(reachingOut, v.Type) || v.Subgraph() != "" {
			d.Classification, d.External = logResume, true
			d.SourceWitnesses.Required = d.SourceWitnesses.Required || ok && llm.Evidence
		}
		d.NodeTypes = append(d.NodeTypes, v.Type)
	}
	slices.Sort(d.NodeTypes)
	d.NodeTypes = slices.Compact(d.NodeTypes)
	return d
}

func (s Services) describeCheckpoint(c run.Checkpoint) checkpointRecord {
	dependencies := dependenciesOf(c.Plan)
	signed := signedCheckpoint{
		CheckpointID: c.ID, RunID: c.Run.ID, GraphID: c.Run.Graph, GraphVersion: c.Run.Version, NextNodes: append([]string{}, c.Next...),
		State: c.State, StateDigest: jsonval.Digest(c.State), Budgets: budgetsOrNull(c.Budgets), BudgetCounters: c.Spent,
		Dependencies: dependencies, DependencyDigest: jsonval.Digest(canonical(dependencies)),
		TerminalCursor: c.Finished, EventCursor: c.Events, CreatedAt: timestamp(c.CreatedAt),
	}
	if len(c.Next) > 0 {
		signed.NextNodeCursor = orNull(c.Next[0])
	}
	record := checkpointRecord{
		signedCheckpoint: signed, CheckpointDigest: s.digest(signed), ConsumedAt: timestamp(c.ConsumedAt),
		Status: "available", ResumeCapability: dependencies.Classification,
	}
	if !c.ConsumedAt.IsZero() {
		record.Status = "consumed"
	}
	return record
}

// checkpointMark is how a run and its receipt name a checkpoint.
type checkpointMark struct {
	CheckpointID     string `json:"checkpoint_id"`
	CheckpointDigest string `json:"checkpoint_digest"`
}

// resumption returns a run's latest checkpoint, and its replay_capability.
func (s Services) resumption(r run.Report) (mark *checkpointMark, capability string) {
	if capability = integrityOnly; r.Checkpoint == nil {
		return nil, capability
	}
	c := s.describeCheckpoint(*r.Checkpoint)
	if r.Steps > r.Checkpoint.Finished {
		capability = c.ResumeCapability
	}
	return &checkpointMark{c.CheckpointID, c.CheckpointDigest}, capability
}

type checkpointReference struct {
	RunID        string `json:"run_id,omitempty" jsonschema:"For the run's latest checkpoint."`
	CheckpointID string `json:"checkpoint_id,omitempty"`
}

func (in checkpointReference) ref() (run.CheckpointRef, error) {
	if in == (checkpointReference{}) {
		return run.CheckpointRef{}, op.Errorf(op.CodeInvalidParams, "give a run_id or a checkpoint_id")
	}
	return run.CheckpointRef{ID: in.CheckpointID, RunID: in.RunID}, nil
}

type checkpointArguments struct {
	checkpointReference
	New bool `json:"new,omitempty" jsonschema:"Take another checkpoint of a run that was resumed."`
}

func (s Services) checkpoint(ctx context.Context, in checkpointArguments) (envelope, error) {
	ref, err := in.ref()
	if err == nil && ref.ID == "" {
		patient, cancel := context.WithTimeout(ctx, dialect.UsualWait)
		defer cancel()
		if err = s.Runs.TakeCheckpoint(patient, ref.RunID, in.New); op.HasCode(err, api.CodeRunNotFound) {
			err = nil // the next call says that in its own terms
		}
	}
	if err != nil {
		return envelope{}, err
	}
	c, err := s.Runs.Checkpoint(ctx, ref)
	if err != nil {
		return envelope{}, err
	}
	return reply(s.describeCheckpoint(c)).ofRun(c.Run), nil
}

type resumedRun struct {
	RunID            string           `json:"run_id"`
	Status           string           `json:"status"`
	Checkpoint       checkpointRecord `json:"checkpoint"`
	ResumeCapability string           `json:"resume_capability"`
	Approval         *approvalRecord  `json:"approval"`
}

func (s Services) resume(ctx context.Context, from op.Origin, in checkpointReference) (envelope, error) {
	ref, err := in.ref()
	if err != nil {
		return envelope{}, err
	}
	c, err := s.Runs.Checkpoint(ctx, ref)
	if err != nil {
		return envelope{}, err
	}
	if err := s.CheckCaller(ctx, from, run.Order{Plan: c.Plan}); err != nil {
		return envelope{}, err
	}
	c, err = s.Runs.Release(ctx, ref, from)
	if err != nil {
		return envelope{}, err
	}
	record := s.describeCheckpoint(c)
	resumed := resumedRun{RunID: c.Run.ID, Status: "running", Checkpoint: record, ResumeCapability: record.ResumeCapability}
	if c.Run.Hold != "" {
		resumed.Status = statusOf(c.Run)
	}
	granted, err := s.Store.Approvals(ctx, store.ApprovalFilter{RunID: c.Run.ID, Checkpoint: c.ID, Limit: 1})
	if len(granted) > 0 {
		resumed.Approval = new(describeApproval(granted[0]))
	}
	return reply(resumed).ofRun(c.Run), err
}

type requestArguments struct {
	CheckpointID     string   `json:"checkpoint_id"`
	Audience         string   `json:"audience" jsonschema:"A label for whom it is meant. It grants nothing."`
	Prompt           string   `json:"prompt" jsonschema:"The question that the operator reads."`
	AllowedDecisions []string `json:"allowed_decisions" jsonschema:"approve, reject or both."`
	Expiration       string   `json:"expiration" jsonschema:"RFC 3339. The run fails if nobody has decided by then."`
}

func (in requestArguments) check() (expiry time.Time, err error) {
	expiry, err = time.Parse(time.RFC3339, in.Expiration)
	unknown := func(word string) bool { return word != graph.Approve && word != graph.Reject }
	switch {
	case err != nil || expiry.UTC().Year() < 1970 || expiry.UTC().Year() > 9999:
		err = op.Errorf(op.CodeInvalidParams, "expiration must be a time such as %s", time.Now().UTC().Add(time.Hour).Format(time.RFC3339))
	case strings.TrimSpace(in.Audience) == "" || len(in.Audience) > 256:
		err = op.Errorf(op.CodeInvalidParams, `audience must be a label of up to 256 bytes, such as "operator"`)
	case len(in.Prompt) > maxPromptBytes:
		err = op.Errorf(op.CodeInvalidParams, "prompt is over the limit of 16 KiB")
	case len(in.AllowedDecisions) == 0 || slices.ContainsFunc(in.AllowedDecisions, unknown):
		err = op.Errorf(op.CodeInvalidParams, `allowed_decisions must hold "approve", "reject" or both`)
	}
	return expiry, err
}

func (s Services) requestApproval(ctx context.Context, in requestArguments) (envelope, error) {
	if s.Temporary {
		return envelope{}, op.Errorf(api.CodeStoreRequired, "the operator cannot reach a throw-away store; drop --direct, or add --data-dir")
	}
	expiry, err := in.check()
	if err != nil {
		return envelope{}, err
	}
	ref, err := checkpointReference{CheckpointID: in.CheckpointID}.ref()
	if err != nil {
		return envelope{}, err
	}
	var asked api.Approval
	c, err := s.Runs.Guard(ctx, ref, func(c run.Checkpoint) (id string, err error) {
		request := store.Request{
			Question: in.Prompt, Audience: []string{in.Audience}, Allowed: slices.Compact(in.AllowedDecisions),
			ValueKey: graph.InputKey, Value: jsonval.Encode(c.State[graph.InputKey]), OnApprove: append([]string{}, c.Next...),
			CheckpointDigest: s.describeCheckpoint(c).CheckpointDigest,
		}
		if state := jsonval.Encode(c.State); c.Finished > 0 && len(state) <= jsonval.MaxBytes {
			request.ValueKey, request.Value = "state", state
		}
		asked, err = s.Approvals.Request(ctx, approval.Question{RunID: c.Run.ID, Step: "checkpoint", Checkpoint: c.ID, Request: request, ExpiresAt: expiry})
		return asked.ID, err
	})
	return reply(describeApproval(asked)).ofRun(c.Run), err
}
