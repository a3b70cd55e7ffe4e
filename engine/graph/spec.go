package graph

import (
	_ "embed" // for the schema
	"regexp"
)

// Spec is the normal form of a spec. The fields of these three types are in
// the order of their JSON names, which makes their encoding canonical.
type Spec struct {
	Edges          []Edge             `json:"edges"`
	Entry          string             `json:"entry"`
	MaxIterations  int                `json:"max_iterations"`
	MaxParallelism int                `json:"max_parallelism"`
	Name           string             `json:"name"`
	Nodes          []Node             `json:"nodes"`
	OutputKey      *string            `json:"output_key"`
	Reducers       map[string]Reducer `json:"reducers"`
	SpecVersion    string             `json:"spec_version"`
}

// Node is a node as the spec declares it.
type Node struct {
	Config           any               `json:"config"`
	EvidenceRequired bool              `json:"evidence_required"`
	ID               string            `json:"id"`
	JSONMode         bool              `json:"json_mode"`
	MaxTokens        *int              `json:"max_tokens"`
	Model            *string           `json:"model"`
	Prompt           *string           `json:"prompt"`
	Routes           map[string]string `json:"routes"`
	Type             NodeType          `json:"type"`
}

// modelName returns the model that the node names, or "".
func (n Node) modelName() string {
	if n.Model == nil {
		return ""
	}
	return *n.Model
}

// Edge is an edge as the spec declares it.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

var identifier = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// Schema is a JSON Schema of a spec, for editors. `make reference` generates its file from
// testdata/base.schema.json and the declarations.
//
//go:embed spec.schema.json
var Schema string
