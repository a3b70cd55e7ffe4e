package agentgraph

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/dialect"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

type statusArguments struct {
	Resource string `json:"resource,omitempty" jsonschema:"server (the default), graph, run, events, receipt, bundle or templates."`
	GraphID  string `json:"graph_id,omitempty"`
	RunID    string `json:"run_id,omitempty" jsonschema:"Without it, the run resource lists the newest runs."`
	Cursor   int    `json:"cursor,omitempty"`
	Limit    int    `json:"limit,omitempty"`
}

func (s Services) status(ctx context.Context, from op.Origin, in statusArguments) (envelope, error) {
	if in.RunID == "" && slices.Contains([]string{"events", "receipt", "bundle"}, in.Resource) {
		return envelope{}, op.Errorf(op.CodeInvalidParams, "the %s resource needs a run_id", in.Resource)
	}
	switch in.Resource {
	case "", "server":
		return s.serverStatus(ctx, from)
	case "graph":
		if in.GraphID == "" {
			return envelope{}, op.Errorf(op.CodeInvalidParams, "the graph resource needs a graph_id")
		}
		return s.graphStatus(ctx, in.GraphID)
	case "run":
		if in.RunID == "" {
			return s.listRuns(ctx, dialect.PageSize(in.Limit, 100, 200))
		}
		return s.getRun(ctx, runReference{RunID: in.RunID})
	case "events":
		return s.getEvents(ctx, eventArguments{RunID: in.RunID, Cursor: in.Cursor, Limit: in.Limit})
	case "receipt":
		signed, r, err := s.verifiedReceipt(ctx, in.RunID)
		return reply(signed.Receipt).ofRun(r), err
	case "bundle":
		signed, r, err := s.verifiedReceipt(ctx, in.RunID)
		return reply(signed.Bundle).ofRun(r), err
	case "templates":
		return s.listTemplates(ctx, templateQuery{})
	}
	return envelope{}, op.Errorf("INVALID_RESOURCE",
		"resource must be server, graph, run, events, receipt, bundle or templates, not %q", in.Resource)
}

type serverRecord struct {
	Version          string         `json:"version"`
	PID              int            `json:"pid"`
	Graphs           []string       `json:"graphs"`
	GraphCount       int            `json:"graph_count"`
	ExecutionCount   int            `json:"execution_count"`
	RetainedCount    int            `json:"retained_execution_count"`
	TotalCount       int            `json:"total_execution_count"`
	ActiveRuns       int            `json:"active_runs"`
	PendingApprovals int            `json:"pending_approvals"`
	BaseURL          string         `json:"base_url"`
	DefaultModel     orNull         `json:"default_model"`
	Provider         providerRecord `json:"provider"`
	StorageClass     string         `json:"storage_class"`
	Limits           limits         `json:"limits"`
	CapacityState    string         `json:"capacity_state"`
	Capabilities     capabilities   `json:"capabilities"`
}

type limits struct {
	Graphs int `json:"graphs"`
}

type providerRecord struct {
	Kind      orNull `json:"kind"`
	Healthy   *bool  `json:"healthy"` // null until the provider has been checked
	LastError orNull `json:"last_error"`
}

type capabilities struct {
	Runtime          string           `json:"runtime"`
	AsyncStart       bool             `json:"async_start"`
	APIKeyConfigured bool             `json:"api_key_configured"`
	NodeTypes        []graph.NodeType `json:"node_types"`
	Cancellation     string           `json:"cancellation"`
	HITL             string           `json:"hitl"`
	RestartRecovery  string           `json:"restart_recovery"`

	DurableResume       string            `json:"durable_resume"`
	TerminalPersistence string            `json:"terminal_persistence"`
	Checkpointing       string            `json:"checkpointing"`
	Events              string            `json:"events"`
	Replay              string            `json:"replay"`
	EventReplay         string            `json:"event_replay"`
	StateWriteConflicts string            `json:"state_write_conflicts"`
	Evidence            string            `json:"evidence"`
	EvidenceAuthority   string            `json:"evidence_authority"`
	Budgets             map[string]string `json:"budgets"`
}

func (s Services) capabilities() capabilities {
	const enforced = "enforced"
	offered := capabilities{
		Runtime:             "agent_graph",
		AsyncStart:          true,
		APIKeyConfigured:    s.HasAPIKey,
		NodeTypes:           s.NodeTypes,
		Cancellation:        cancellation,
		HITL:                "durable_approval_nodes_and_checkpoints",
		RestartRecovery:     "resumes_from_log",
		DurableResume:       "any_graph",
		TerminalPersistence: "sqlite_signed_log",
		Checkpointing:       "between_any_steps",
		Events:              "live_and_persisted",
		Replay:              integrityOnly,
		EventReplay:         "not_replayable_execution",
		StateWriteConflicts: "refused_unless_a_reducer_is_declared",
		Evidence:            "witness_ids_and_spans_checked",
		EvidenceAuthority:   localCaptureOnly,
		Budgets: map[string]string{
			"max_nodes":         enforced,
			"max_llm_calls":     enforced,
			"max_wall_clock_ms": enforced,
			"max_tokens":        enforced,
			"max_cost":          enforced,
		},
	}
	if s.Temporary {
		const unavailable = "unavailable"
		offered.HITL = unavailable
		offered.RestartRecovery = unavailable
		offered.DurableResume = unavailable
		offered.TerminalPersistence = unavailable
		offered.Events = "live_until_exit"
	}
	return offered
}

func (s Services) serverStatus(ctx context.Context, from op.Origin) (envelope, error) {
	status, err := s.Status(ctx)
	if err != nil {
		return envelope{}, err
	}
	graphs, err := s.Graphs.List(ctx, "")
	if err != nil {
		return envelope{}, err
	}

	runs, err := s.Store.CountRuns(ctx, "")
	record := serverRecord{
		Version:          status.Version,
		PID:              status.PID,
		Graphs:           []string{},
		GraphCount:       len(graphs),
		ExecutionCount:   runs,
		RetainedCount:    runs,
		TotalCount:       runs,
		ActiveRuns:       status.Working,
		PendingApprovals: status.Approvals,
		BaseURL:          status.Endpoint.URL,
		DefaultModel:     orNull(cmp.Or(from.Model, status.Endpoint.Model)),
		Provider:         providerRecord{Kind: orNull(status.Endpoint.Provider)},
		StorageClass:     "persisted_integrity_verified",
		Limits:           limits{Graphs: s.MaxGraphs(from)},
		CapacityState:    "within_limit",
		Capabilities:     s.capabilities(),
	}
	if s.Temporary {
		record.StorageClass = "process_local"
	}
	if len(graphs) > record.Limits.Graphs {
		record.CapacityState = "over_limit_legacy"
	}
	if status.Endpoint.Checked {
		record.Provider.Healthy = new(status.Endpoint.Problem == nil)
	}
	if problem := status.Endpoint.Problem; problem != nil {
		record.Provider.LastError = orNull(problem.Message)
	}

	for _, g := range graphs {
		record.Graphs = append(record.Graphs, g.Name)
	}
	return reply(record), err
}

type graphRecord struct {
	GraphID      string     `json:"graph_id"`
	GraphVersion string     `json:"graph_version"`
	Spec         graph.Spec `json:"normalized_spec"`
	Mermaid      string     `json:"mermaid"`
	Warnings     []string   `json:"warnings"`
	StorageClass string     `json:"storage_class"`
}

func (s Services) graphStatus(ctx context.Context, name string) (envelope, error) {
	_, plan, err := s.Graphs.Get(ctx, name, "")
	if err != nil {
		return envelope{}, err
	}
	return reply(graphRecord{
		GraphID:      plan.Name,
		GraphVersion: plan.Version,
		Spec:         plan.Spec,
		Mermaid:      plan.Mermaid(),
		Warnings:     graph.Lines(plan.Warnings, ""),
		StorageClass: s.storageClass("sqlite_graph"),
	}).ofGraph(plan.Name, plan.Version), nil
}

type runList struct {
	Runs  []runRecord `json:"runs"`
	Total int         `json:"total"`
}

// listRuns leaves out each run's state and steps, which graph_run_get returns.
func (s Services) listRuns(ctx context.Context, limit int) (envelope, error) {
	runs, err := s.Runs.List(ctx, api.RunQuery{Limit: limit})
	if err != nil {
		return envelope{}, err
	}
	list := runList{Runs: []runRecord{}, Total: runs.Total}
	room := jsonval.MaxBytes // how many bytes of results the list may still hold
	for _, r := range runs.Runs[:min(len(runs.Runs), limit)] {
		report, err := s.Runs.Report(ctx, r.ID)
		if err != nil {
			return envelope{}, err
		}
		report.State = nil
		report.Changes = nil
		record := s.describeRun(report)
		if size := jsonval.Measure(record.FinalState, room).Bytes; size <= room {
			room -= size
		} else if record.FinalState != nil {
			record.FinalState = nil
			record.Next = strings.TrimSpace("For its final_state, call graph_run_get. " + record.Next)
		}
		list.Runs = append(list.Runs, record)
	}
	return reply(list), nil
}
