package graph

import "mimir/engine/jsonval"

// TypeCall is the type of a node that calls one of Mimir's tools.
const TypeCall NodeType = "call"

func init() {
	declare(Declaration{
		Type:    TypeCall,
		Summary: "Calls any of Mimir's tools.",
		Details: "The node calls as an agent, so it cannot decide an approval. A call that a restart interrupted has " +
			"no second effect, and a dry run skips calls that change anything.\n\n" +
			"A call of `graph_execute` waits until that run ends. That run uses its caller's budgets, may call " +
			"only what its caller may, and is cancelled with its caller.",
		Fields: []ConfigField{
			{Name: "operation", Type: nameValue, Required: true, Description: "Any tool that agents may call."},
			{
				Name: "arguments", Type: objectValue, InPrimer: true,
				Description: "The tool's arguments. Strings take placeholders, and a string that is only a placeholder " +
					"becomes that value, whatever its type.",
			},
			{
				Name: "result_path", Type: textValue, InPrimer: true,
				Description: "A dotted path to the part of the reply to keep. Without it, all is kept.",
			},
			inputKeyField,
			outputKeyField.primed(),
		},
		Traits: Traits{TakesSlot: true, External: true, PassesResultOn: true},
		read:   readsConfig((*Vertex).readCall),
	})
}

// Call is the settings of a node that invokes an operation open to agents.
type Call struct {
	Operation string
	// Arguments may hold placeholders in any of its strings.
	Arguments  map[string]any
	InputKey   string
	OutputKey  string // empty as for an LLM
	ResultPath string // the part of the reply to keep; empty for all
}

func (v *Vertex) readCall(config field) *Call {
	call := &Call{
		Operation:  config.need("operation").identifier(),
		InputKey:   v.readInput(config.get("input_key")),
		OutputKey:  v.output(config),
		ResultPath: config.get("result_path").key(""),
	}
	v.tools = []string{call.Operation}
	call.Arguments, _ = as(config.get("arguments"), map[string]any{})
	jsonval.AnyText(call.Arguments, func(text string) bool {
		v.readPlaceholders(config.get("arguments"), text)
		return false
	})
	return call
}
