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

// The values of resume_capability. Only a graph that calls nothing outside itself is deterministic.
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

var reachingOut = []graph.NodeType{
	graph.TypeCall,
	graph.TypeGate,
	graph.TypeCode,
	graph.TypeAgent,
	graph.TypeTask,
	graph.TypePlanner,
	graph.TypeTaskList,
}

// dependenciesOf says whether a graph depends on anything outside its own state, and on witnesses in particular.
func dependenciesOf(plan *graph.Plan) dependencySummary {
	summary := dependencySummary{Classification: localResume, Eligible: true, Chain: plan.NodeIDs()}
	summary.SourceWitnesses.Validated = []string{}
	for v := range plan.AllVertices() {
		if llm, ok := v.Config.(*graph.LLM); ok || slices.Contains(reachingOut, v.Type) || v.Subgraph() != "" {
			summary.Classification = logResume
			summary.External = true
			if ok && llm.Evidence {
				summary.SourceWitnesses.Required = true
			}
		}
		summary.NodeTypes = append(summary.NodeTypes, v.Type)
	}
	slices.Sort(summary.NodeTypes)
	summary.NodeTypes = slices.Compact(summary.NodeTypes)
	return summary
}

func (s Services) describeCheckpoint(checkpoint run.Checkpoint) checkpointRecord {
	dependencies := dependenciesOf(checkpoint.Plan)
	signed := signedCheckpoint{
		CheckpointID:     checkpoint.ID,
		RunID:            checkpoint.Run.ID,
		GraphID:          checkpoint.Run.Graph,
		GraphVersion:     checkpoint.Run.Version,
		NextNodes:        append([]string{}, checkpoint.Next...),
		State:            checkpoint.State,
		StateDigest:      jsonval.Digest(checkpoint.State),
		Budgets:          budgetsOrNull(checkpoint.Budgets),
		BudgetCounters:   checkpoint.Spent,
		Dependencies:     dependencies,
		DependencyDigest: jsonval.Digest(canonical(dependencies)),
		TerminalCursor:   checkpoint.Finished,
		EventCursor:      checkpoint.Events,
		CreatedAt:        timestamp(checkpoint.CreatedAt),
	}
	if len(checkpoint.Next) > 0 {
		signed.NextNodeCursor = orNull(checkpoint.Next[0])
	}

	record := checkpointRecord{
		signedCheckpoint: signed,
		CheckpointDigest: s.digest(signed),
		ConsumedAt:       timestamp(checkpoint.ConsumedAt),
		Status:           "available",
		ResumeCapability: dependencies.Classification,
	}
	if !checkpoint.ConsumedAt.IsZero() {
		record.Status = "consumed"
	}
	return record
}

// checkpointLabel identifies a checkpoint in a run's record and in its receipt.
type checkpointLabel struct {
	CheckpointID     string `json:"checkpoint_id"`
	CheckpointDigest string `json:"checkpoint_digest"`
}

// resumption returns a run's latest checkpoint, if it has one, and the run's replay_capability.
func (s Services) resumption(report run.Report) (mark *checkpointLabel, capability string) {
	if report.Checkpoint == nil {
		return nil, integrityOnly
	}
	record := s.describeCheckpoint(*report.Checkpoint)
	mark = &checkpointLabel{CheckpointID: record.CheckpointID, CheckpointDigest: record.CheckpointDigest}
	if wasResumed := report.Steps > report.Checkpoint.Finished; wasResumed {
		return mark, record.ResumeCapability
	}
	return mark, integrityOnly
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
	if err != nil {
		return envelope{}, err
	}
	if ref.ID == "" {
		waitCtx, cancel := context.WithTimeout(ctx, dialect.DefaultWait)
		defer cancel()
		err := s.Runs.TakeCheckpoint(waitCtx, ref.RunID, in.New)
		// An unknown run is left for Checkpoint to report, with the error code that this tool uses.
		if err != nil && !op.HasCode(err, api.CodeRunNotFound) {
			return envelope{}, err
		}
	}

	checkpoint, err := s.Runs.Checkpoint(ctx, ref)
	if err != nil {
		return envelope{}, err
	}
	return reply(s.describeCheckpoint(checkpoint)).ofRun(checkpoint.Run), nil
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
	checkpoint, err := s.Runs.Checkpoint(ctx, ref)
	if err != nil {
		return envelope{}, err
	}
	if err := s.CheckCaller(ctx, from, run.StartRequest{Plan: checkpoint.Plan}); err != nil {
		return envelope{}, err
	}

	checkpoint, err = s.Runs.Release(ctx, ref, from)
	if err != nil {
		return envelope{}, err
	}
	record := s.describeCheckpoint(checkpoint)
	resumed := resumedRun{
		RunID:            checkpoint.Run.ID,
		Status:           "running",
		Checkpoint:       record,
		ResumeCapability: record.ResumeCapability,
	}
	if checkpoint.Run.Hold != "" {
		resumed.Status = statusOf(checkpoint.Run)
	}

	granted, err := s.Store.Approvals(ctx, store.ApprovalFilter{
		RunID:      checkpoint.Run.ID,
		Checkpoint: checkpoint.ID,
		Limit:      1,
	})
	if len(granted) > 0 {
		resumed.Approval = new(describeApproval(granted[0]))
	}
	return reply(resumed).ofRun(checkpoint.Run), err
}

type requestArguments struct {
	CheckpointID     string   `json:"checkpoint_id"`
	Audience         string   `json:"audience" jsonschema:"A label for whom it is meant. It grants nothing."`
	Prompt           string   `json:"prompt" jsonschema:"The question that the operator reads."`
	AllowedDecisions []string `json:"allowed_decisions" jsonschema:"approve, reject or both."`
	Expiration       string   `json:"expiration" jsonschema:"RFC 3339. The run fails if nobody has decided by then."`
}

// check validates the arguments, and returns the time at which the request expires.
func (in requestArguments) check() (time.Time, error) {
	expiry, err := time.Parse(time.RFC3339, in.Expiration)
	isUnknown := func(decision string) bool { return decision != graph.Approve && decision != graph.Reject }
	switch {
	case err != nil || expiry.UTC().Year() < 1970 || expiry.UTC().Year() > 9999:
		example := time.Now().UTC().Add(time.Hour).Format(time.RFC3339)
		return expiry, op.Errorf(op.CodeInvalidParams, "expiration must be a time such as %s", example)
	case strings.TrimSpace(in.Audience) == "" || len(in.Audience) > 256:
		return expiry, op.Errorf(op.CodeInvalidParams, `audience must be a label of up to 256 bytes, such as "operator"`)
	case len(in.Prompt) > maxPromptBytes:
		return expiry, op.Errorf(op.CodeInvalidParams, "prompt is over the limit of 16 KiB")
	case len(in.AllowedDecisions) == 0 || slices.ContainsFunc(in.AllowedDecisions, isUnknown):
		return expiry, op.Errorf(op.CodeInvalidParams, `allowed_decisions must hold "approve", "reject" or both`)
	}
	return expiry, nil
}

// checkpointRequest returns what the operator is asked about a checkpoint.
// The value shown is the whole state, or only the input if no step has finished or the state is too large.
func (s Services) checkpointRequest(checkpoint run.Checkpoint, in requestArguments) store.Request {
	request := store.Request{
		Question:         in.Prompt,
		Audience:         []string{in.Audience},
		Allowed:          slices.Compact(in.AllowedDecisions),
		ValueKey:         graph.InputKey,
		Value:            jsonval.Encode(checkpoint.State[graph.InputKey]),
		OnApprove:        append([]string{}, checkpoint.Next...),
		CheckpointDigest: s.describeCheckpoint(checkpoint).CheckpointDigest,
	}
	state := jsonval.Encode(checkpoint.State)
	if checkpoint.Finished > 0 && len(state) <= jsonval.MaxBytes {
		request.ValueKey = "state"
		request.Value = state
	}
	return request
}

func (s Services) requestApproval(ctx context.Context, in requestArguments) (envelope, error) {
	if s.Temporary {
		return envelope{}, op.Errorf(api.CodeStoreRequired,
			"the operator cannot reach a throw-away store; drop --direct, or add --data-dir")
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
	checkpoint, err := s.Runs.Guard(ctx, ref, func(checkpoint run.Checkpoint) (id string, err error) {
		asked, err = s.Approvals.AskAboutCheckpoint(ctx, approval.Question{
			RunID:      checkpoint.Run.ID,
			Step:       "checkpoint",
			Checkpoint: checkpoint.ID,
			Request:    s.checkpointRequest(checkpoint, in),
			ExpiresAt:  expiry,
		})
		return asked.ID, err
	})
	return reply(describeApproval(asked)).ofRun(checkpoint.Run), err
}
