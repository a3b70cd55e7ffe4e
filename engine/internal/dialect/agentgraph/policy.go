package agentgraph

import (
	"context"
	"encoding/json"
	"slices"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

type policyArguments struct {
	GraphID string          `json:"graph_id" jsonschema:"A stored graph, or a template's id."`
	Input   json.RawMessage `json:"input,omitempty" jsonschema:"The input that the run would have."`
}

type policyReport struct {
	GraphID  string        `json:"graph_id"`
	Passed   bool          `json:"passed"`
	Issues   []string      `json:"issues"`
	Findings []api.Finding `json:"findings"`
	Stats    struct {
		NodeCount      int `json:"node_count"`
		EdgeCount      int `json:"edge_count"`
		MaxIterations  int `json:"max_iterations"`
		MaxParallelism int `json:"max_parallelism"`
	} `json:"stats"`
	Capabilities struct {
		Models []string `json:"models"`
		Tools  []string `json:"tools"`
	} `json:"capabilities"`
}

func (s Services) checkPolicy(ctx context.Context, from op.Origin, in policyArguments) (envelope, error) {
	plan, err := s.Graphs.Find(ctx, in.GraphID)
	if err != nil {
		return envelope{}, err
	}
	input, err := jsonval.Decode(in.Input)
	if in.Input == nil {
		input = map[string]any{} // a check without an input does not mean that the run will have none
	}

	findings, models := s.Check(ctx, from, plan, "", input)
	report := policyReport{GraphID: plan.Name, Passed: len(findings) == 0, Issues: []string{}, Findings: findings}
	for _, finding := range findings {
		report.Issues = append(report.Issues, finding.Code+": "+finding.Message)
	}
	stats := &report.Stats
	uses := &report.Capabilities
	stats.NodeCount = len(plan.Nodes)
	stats.EdgeCount = len(plan.Edges)
	stats.MaxIterations = plan.MaxIterations
	stats.MaxParallelism = plan.MaxParallelism
	uses.Models = append([]string{}, models...)
	uses.Tools = []string{}
	for node := range plan.AllVertices() {
		for _, tool := range node.Tools() {
			if !slices.Contains(uses.Tools, tool) {
				uses.Tools = append(uses.Tools, tool)
			}
		}
	}
	return reply(report), err
}
