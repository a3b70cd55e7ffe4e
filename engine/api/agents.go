package api

import (
	"strings"

	"mimir/engine/op"
	"mimir/store"
)

// The operations on what agents are told, and what they deliver.
var (
	ListPreambles = reads[op.None, Preambles]("preamble_list",
		"List the built-in preambles, and the files that override them.")
	GetDeliverables = reads[Ref, Deliverables]("run_deliverables", "Return the outputs and reports of a run's tasks.")
)

const executionPrefix = "exec-"

// ExecutionID is a run's id as M.I.M.I.R's clients expect it.
func ExecutionID(runID string) string {
	return executionPrefix + strings.TrimPrefix(runID, store.RunPrefix)
}

// RunID is the inverse of ExecutionID. It returns a run's own id unchanged.
func RunID(executionID string) string {
	if rest, isExecution := strings.CutPrefix(executionID, executionPrefix); isExecution {
		return store.RunPrefix + rest
	}
	return executionID
}

// Preamble is the system prompt of a kind of agent.
type Preamble struct {
	Kind    string `json:"kind"`
	File    string `json:"file"`
	BuiltIn string `json:"built_in"`
}

// Preambles lists every preamble.
type Preambles struct {
	Preambles []Preamble `json:"preambles"`
}

// Deliverable is a Markdown file.
type Deliverable struct {
	Name string `json:"filename"`
	Text string `json:"content"`
}

// Deliverables lists the files that a run has delivered so far.
type Deliverables struct {
	Files []Deliverable `json:"deliverables"`
}
