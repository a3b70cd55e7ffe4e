// Package graph turns the text of a spec into a checked Plan: the nodes with
// typed settings, the routes between them and the cycles that those form. It
// does no I/O.
package graph

import (
	"iter"
	"slices"
)

// Limits of a spec.
const (
	maxIDLength    = 64
	maxNodes       = 4096
	maxEdges       = 16384
	maxParallelism = 1024
	maxIterations  = 10000
	maxTasks       = 200
	maxToolCalls   = 10000
	maxNesting     = 64 // cycles inside cycles
)

// Names with a fixed meaning.
const (
	End         = "END"
	InputKey    = "__input__"
	RouteKey    = "__route__"
	FailuresKey = "__failures__"
	ResultsKey  = "results" // of tasks, by id
	decisionKey = "__approval_decision__"
)

// NodeType names a kind of node. Each type has a Declaration.
type NodeType string

// Reducer says how concurrent writes to one key combine.
type Reducer string

// The reducers.
const (
	ReduceLast   Reducer = "last_write_wins"
	ReduceAppend Reducer = "append"
	ReduceAdd    Reducer = "add"
	ReduceMerge  Reducer = "merge"
)

// Plan is a spec that is ready to run. It never changes, so runs share it.
type Plan struct {
	Spec
	JSON    string // the normal form of Spec
	Version string // the digest of JSON
	// Source is the text that the plan was compiled from, if that is to be kept.
	Source string
	// Shape is the same for specs that differ only in name, or by ApproveBefore.
	Shape    string
	Warnings []Problem

	Vertices []*Vertex // in spec order
	Start    *Vertex
	Root     *Region
	// ResultKey holds the run's result: Spec.OutputKey, or else an inferred one.
	ResultKey string

	byID    map[string]*Vertex
	written map[string]bool
	read    map[string]bool
	// colliding holds the keys that two nodes of a cycle may set at the same time.
	colliding map[string]bool
	// optional holds the keys whose existence a router tests.
	optional map[string]bool
	// requiredInputs holds the keys that a run's input must supply.
	requiredInputs []requiredInput
	// refusals holds the problems that stop every run, whatever its input.
	refusals         []Problem
	hasParallelTasks bool
}

// Vertex returns the node with that id, or nil.
func (p *Plan) Vertex(id string) *Vertex { return p.byID[id] }

// NodeIDs lists the nodes that the spec declares.
func (p *Plan) NodeIDs() []string {
	ids := make([]string, len(p.Nodes))
	for i, node := range p.Nodes {
		ids[i] = node.ID
	}
	return ids
}

// AllVertices yields each node, and after a map, the node that it runs.
func (p *Plan) AllVertices() iter.Seq[*Vertex] {
	return func(yield func(*Vertex) bool) {
		for _, v := range p.Vertices {
			if !yield(v) {
				return
			}
			config, isMap := v.Config.(*Map)
			if isMap && config.Body != nil && !yield(config.Body.Start) {
				return
			}
			if isMap && config.Row != nil {
				config.Row.AllVertices()(yield) // the map is its plan's only node
			}
		}
	}
}

// Writes reports whether any node may write the key.
func (p *Plan) Writes(key string) bool { return p.written[key] }

// MayCollide reports whether two nodes may set the key at the same time, with no reducer to combine their values.
func (p *Plan) MayCollide(key string) bool { return p.colliding[key] }

// Mentions reports whether any node reads or writes the key.
func (p *Plan) Mentions(key string) bool { return p.written[key] || p.read[key] }

// DefinitionOf returns a node as the spec declares it. It is empty for a node that the compiler added.
func (p *Plan) DefinitionOf(v *Vertex) Node {
	if at := slices.IndexFunc(p.Nodes, func(node Node) bool { return node.ID == v.ID }); at >= 0 {
		return p.Nodes[at]
	}
	return Node{}
}
