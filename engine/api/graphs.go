package api

import (
	"mimir/engine/graph"
	"mimir/engine/op"
)

// The operations on graphs.
var (
	ListGraphs   = reads[op.None, Graphs]("graph_choices", "List the templates and stored graphs.")
	GetGraph     = reads[Ref, GraphDetail]("graph_show", "Return a stored graph or a template.")
	SaveGraph    = changes[Source, GraphDetail]("graph_save", "Store a spec as the current version of its graph.")
	CheckGraph   = reads[Source, Findings]("graph_check", "Say what would go wrong in a run, without starting one.")
	PreviewGraph = reads[Source, Preview]("graph_preview", "Return a graph with what would go wrong in a run.")
	DeleteGraph  = changes[Removal, op.None]("graph_delete", "Delete a graph with all its versions. Its runs stay.")
	PromoteGraph = changes[Promotion, op.None]("graph_promote", "Make the current version of a graph a template.")
	DemoteGraph  = changes[Ref, op.None]("graph_demote", "Withdraw a promoted template.")
)

// Source names a graph and its input. The graph is Graph if that is set, and otherwise Spec.
type Source struct {
	Graph string `json:"graph,omitempty"` // a stored graph, or else a template
	Spec  string `json:"spec,omitempty"`
	File  string `json:"file,omitempty"`  // where Spec came from, for messages
	Input string `json:"input,omitempty"` // JSON
}

// Graphs lists what can be run by name.
type Graphs struct {
	Graphs []GraphChoice `json:"graphs"`
}

// GraphChoice is a stored graph or a template.
type GraphChoice struct {
	Name        string      `json:"name"`
	Template    bool        `json:"template"`
	Promoted    bool        `json:"promoted"` // a promoted template has this name, even if a stored graph hides it
	Description string      `json:"description"`
	Nodes       []string    `json:"nodes"`
	Versions    int         `json:"versions"`
	Record      TrackRecord `json:"record"`
	// NeedsNoModel says that the graph runs without a model server.
	NeedsNoModel bool `json:"needs_no_model,omitempty"`
	// Inputs is empty unless the graph is known to take an object with these members.
	Inputs []GraphInput `json:"inputs,omitempty"`
}

// GraphInput is one member of a graph's input, as a form asks for it.
type GraphInput struct {
	Name      string `json:"name"`
	Label     string `json:"label"`
	Suggested string `json:"suggested,omitempty"`
	// IsLong says that it may have several lines, and IsList that it is an array of names.
	IsLong bool `json:"long,omitempty"`
	IsList bool `json:"list,omitempty"`
}

// TrackRecord is how the real runs of a graph have turned out.
type TrackRecord struct {
	State CandidateState `json:"state"`
	Runs  int            `json:"runs"`
	Good  int            `json:"good"`
	// Bad counts the runs that were rated bad, and those that failed and were not rated.
	Bad int `json:"bad"`
}

// CandidateState is how far a graph is from being promoted to a template.
type CandidateState string

// The states of a candidate.
const (
	Candidate   CandidateState = "candidate"
	Quarantined CandidateState = "quarantined"
	Promoted    CandidateState = "approved"
	Revoked     CandidateState = "revoked"
)

// GoodRunsToPromote is how many runs must be rated good.
const GoodRunsToPromote = 3

// Eligible reports whether the graph has earned a promotion.
func (r TrackRecord) Eligible() bool { return r.Good >= GoodRunsToPromote && r.Bad == 0 }

// GraphDetail is one version of a graph.
type GraphDetail struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Spec    string `json:"spec"` // its normal form
	// Source is the spec as its author wrote it, or else its normal form.
	Source   string   `json:"source"`
	Mermaid  string   `json:"mermaid"`
	Warnings []string `json:"warnings"`
	// Outline lists the nodes in the order of a run's tree. Each step's Note gives the node's routes.
	Outline []Step `json:"outline"`
	// Routes has the ways on from each node, with their conditions.
	Routes map[string][]graph.Route `json:"routes"`
}

// Preview is a graph with its findings.
type Preview struct {
	GraphDetail
	Findings []Finding `json:"findings"`
}

// Findings is what would go wrong in a run.
type Findings struct {
	Findings []Finding `json:"findings"`
}

// Finding is one fault, with a code for programs.
type Finding struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Key is the key that the input lacks, if that is the fault.
	Key string `json:"key,omitempty"`
}

// Removal names a graph to delete. With Force, it is deleted even if other graphs run it.
type Removal struct {
	Name  string `json:"name"`
	Force bool   `json:"force,omitempty"`
}

// Promotion names a graph to promote. With Force, its track record does not matter.
type Promotion struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Force       bool   `json:"force,omitempty"`
}
