package graph

import "time"

// The decisions that a gate may allow.
const (
	Approve = "approve"
	Reject  = "reject"
)

// Gate is the settings of a node that waits for the operator.
type Gate struct {
	Prompt    string // the question, unless PromptKey holds one
	PromptKey string
	ValueKey  string // what the operator approves, and may edit
	OutputKey string // takes the decision
	NoteKey   string // takes the note of a rejection
	Audience  []string
	Allowed   []string
	Expiry    time.Duration // zero for never
	OnReject  string        // empty when a rejection fails the run
}

func (v *Vertex) readGate(config field, node Node) *Gate {
	config.object("retry", "prompt", "prompt_key", "value_key", "output_key", "note_key", "audience",
		"allowed_decisions", "expiry_ms", "on_reject")
	gate := &Gate{
		Prompt:    v.prompt(config, node, "Let the run go on?"),
		PromptKey: v.read(config.get("prompt_key"), ""),
		ValueKey:  v.read(config.get("value_key"), InputKey),
		OutputKey: v.write(config.get("output_key"), decisionKey),
		Audience:  list(config.get("audience"), 0, field.textOrEmpty),
		Allowed:   list(config.get("allowed_decisions"), 1, func(f field) string { return oneOf(f, Approve, Reject) }),
		Expiry:    config.get("expiry_ms").millis(0, 1),
	}
	if gate.Allowed == nil {
		gate.Allowed = []string{Approve, Reject}
	}
	if f := config.get("on_reject"); f.given() {
		gate.OnReject = f.target()
		gate.NoteKey = v.write(config.get("note_key"), InputKey)
		v.choices = [][]string{{gate.OnReject}}
	}
	return gate
}
