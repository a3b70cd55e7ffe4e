package graph

import "time"

// TypeGate is the type of a node that waits for the operator: a gate.
const TypeGate NodeType = "human_approval"

func init() {
	declare(Declaration{
		Type:    TypeGate,
		Summary: "Waits for the operator to approve a value.",
		Details: "The node blocks only its own branch. An edit of a model's reply must fit the `schema` of the node " +
			"that wrote the reply. An edit changes the value under each of its names, but not copies that " +
			"earlier nodes made. `--approve-before NODE`, or `approve_before` over MCP, adds such a node to any " +
			"graph.\n\nAfter steps that worked in worktrees, it also shows their changes.",
		Fields: []ConfigField{
			{
				Name: "prompt", Type: textValue, Default: defaultQuestion,
				Description: "The question, if the node itself has no `prompt`.",
			},
			{Name: "prompt_key", Type: keyValue, Description: "A key that holds the question."},
			{
				Name: "value_key", Type: keyValue, Default: InputKey, InPrimer: true,
				Description: "The value that is shown, and that the operator may edit.",
			},
			{
				Name: "on_reject", Type: targetValue, InPrimer: true,
				Description: "Where to go after a rejection. Without it, a rejection fails the run.",
			},
			{
				Name: "note_key", Type: keyValue, Default: InputKey,
				Description: "With `on_reject`: the key that takes the note of a rejection.",
			},
			{
				Name: "output_key", Type: keyValue, Default: decisionKey,
				Description: "The key that takes `{decision, note, decided_by, edited}`.",
			},
			{
				Name: "expiry_ms", Type: millisValue,
				Description: "The run fails if nobody decides in this time. Without it, the node waits for ever.",
			},
			{
				Name: "allowed_decisions", Type: nonEmptyArrayOf(enumOf(Approve, Reject)), Default: []string{Approve, Reject},
				Description: "The decisions that the operator is offered.",
			},
			{
				Name: "pick", Type: flagValue, Default: false,
				Description: "Has the operator pick one of the worktrees before it. Only that work goes on, and the decision " +
					"has its name as `picked`.",
			},
			{Name: "audience", Type: arrayOf(textValue), Description: "Labels, which grant nothing."},
		},
		Traits: Traits{WaitsForOperator: true, External: true},
		read:   readsNode((*Vertex).readGate),
	})
}

const defaultQuestion = "Let the run go on?"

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
	Pick      bool
}

func (v *Vertex) readGate(config field, node Node) *Gate {
	gate := &Gate{
		Prompt:    v.prompt(config, node, defaultQuestion),
		PromptKey: v.read(config.get("prompt_key"), ""),
		ValueKey:  v.readInput(config.get("value_key")),
		OutputKey: v.write(config.get("output_key"), decisionKey),
		Audience:  list(config.get("audience"), 0, field.textOrEmpty),
		Allowed:   list(config.get("allowed_decisions"), 1, func(f field) string { return oneOf(f, Approve, Reject) }),
		Pick:      config.get("pick").flag(),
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
