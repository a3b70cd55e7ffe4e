package graph

import (
	"cmp"
	"time"
)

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

	// The reader of the node's type sets whichever of these apply.
	input            string
	subgraph         string
	tools            []string
	collectsFailures bool // failures inside the node are appended to FailuresKey

	at      field
	choices [][]string // each set of targets that one step may take together
	reads   []keyUse
	writes  []keyUse
}

// Subgraph returns the name of the stored graph that the node runs, if it runs one.
func (v *Vertex) Subgraph() string { return v.subgraph }

// Tools names the tools that the node may call.
func (v *Vertex) Tools() []string { return v.tools }

// inputKey returns the key that {input} stands for in this node.
func (v *Vertex) inputKey() string { return cmp.Or(v.input, InputKey) }

// Retry is how a node is tried again after a transient error.
type Retry struct {
	MaxAttempts  int
	InitialDelay time.Duration
	MaxDelay     time.Duration
	Factor       float64
	Jitter       bool
}
