package graph

import "time"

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
	// Block is the innermost parallel node whose branches hold this node.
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

// Retry is how a node is tried again after a transient error.
type Retry struct {
	MaxAttempts  int
	InitialDelay time.Duration
	MaxDelay     time.Duration
	Factor       float64
	Jitter       bool
}
