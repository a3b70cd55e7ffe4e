// Package graph turns the text of a spec into a checked Plan: the nodes with
// typed settings, the routes between them and the cycles that those form. It
// does no I/O.
package graph

import (
	"iter"
	"time"
)

// Limits of a spec.
const (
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

// NodeType names a kind of node.
type NodeType string

// The node types.
const (
	TypePassthrough NodeType = "passthrough"
	TypeLLM         NodeType = "llm"
	TypeTransform   NodeType = "state_transform"
	TypeRouter      NodeType = "router"
	TypeJoin        NodeType = "join"
	TypeLoop        NodeType = "loop"
	TypeSubgraph    NodeType = "subgraph"
	TypeParallel    NodeType = "parallel"
	TypeGate        NodeType = "human_approval"
	TypeMap         NodeType = "map"
	TypeCall        NodeType = "call"
	TypeCode        NodeType = "code"
	TypeAgent       NodeType = "agent"
	TypeTask        NodeType = "task"
	TypePlanner     NodeType = "planner"
	TypeTaskList    NodeType = "task_list"
)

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
	// optional holds the keys of which a router asks whether they exist.
	optional map[string]bool
	needs    []need
	refusals []Problem // whatever the input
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

// Everywhere yields each node, and after a map, the node that it runs.
func (p *Plan) Everywhere() iter.Seq[*Vertex] {
	return func(yield func(*Vertex) bool) {
		for _, v := range p.Vertices {
			if m, ok := v.Config.(*Map); !yield(v) || ok && m.Body != nil && !yield(m.Body.Start) {
				return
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

// Vertex is a node with its settings read and its routes resolved.
type Vertex struct {
	ID       string
	Type     NodeType
	Position int
	// Config points to the settings of its Type, such as an LLM or a Gate, and is nil for a passthrough.
	Config any
	Retry  *Retry
	// Next is where a step goes unless it chooses otherwise.
	Next []*Vertex
	// Routes is everywhere that a step can go.
	Routes []*Vertex
	// Block is the innermost parallel node whose branches hold this one.
	Block *Block

	at      field
	choices [][]string // each set of targets that one step may take together
	reads   []keyUse
	writes  []keyUse
}

// Subgraph returns the name of the stored graph that the node runs, if it runs one.
func (v *Vertex) Subgraph() string {
	switch config := v.Config.(type) {
	case *Subgraph:
		return config.Graph
	case *Map:
		return config.Graph
	}
	return ""
}

// Tools names what the node may call.
func (v *Vertex) Tools() []string {
	switch config := v.Config.(type) {
	case *Call:
		return []string{config.Operation}
	case *Code:
		return codeTools[:1]
	case *Agent:
		return config.Tools
	case *Task:
		return config.Tools
	}
	return nil
}

func (v *Vertex) inputKey() string {
	switch config := v.Config.(type) {
	case *LLM:
		return config.InputKey
	case *Subgraph:
		return config.InputKey
	case *Map:
		return config.InputKey
	case *Call:
		return config.InputKey
	case *Code:
		return config.InputKey
	case *Agent:
		return config.InputKey
	case *Planner:
		return config.InputKey
	case *TaskList:
		return config.InputKey
	case *Task:
		return ResultsKey
	case *Gate:
		return config.ValueKey
	}
	return InputKey
}

// keyUse is a place where a node reads or writes a key of the state.
type keyUse struct {
	key string
	at  field
	// shared marks a write that concurrent nodes may make without a reducer.
	shared bool
	// isNoList marks a write of what is never an array.
	isNoList bool
	// needed marks a read that the node cannot do without, and isList one of which it needs an array.
	needed, isList bool
	isPlaceholder  bool
}

// Retry is how a node is tried again after an error that may pass.
type Retry struct {
	MaxAttempts  int
	InitialDelay time.Duration
	MaxDelay     time.Duration
	Factor       float64
	Jitter       bool
}
