package graph

import (
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// TypeCall is the type of a node that calls a tool.
const TypeCall NodeType = "call"

func init() {
	declare(Declaration{
		Type:    TypeCall,
		Summary: "Calls one of Mimir's tools, a workspace tool such as `read_file` or `write`, or an outside server's.",
		Details: "The node calls as an agent, so it cannot decide an approval. A call that a restart interrupted has " +
			"no second effect, and a dry run skips calls that change anything.\n\n" +
			"A call that changes a file, runs a command or reaches outside waits for the operator's approval, unless a " +
			"rule allows it. If a restart cuts it off, the operator is asked whether to make it again.\n\n" +
			"A call of `graph_execute` waits until that run ends. That run uses its caller's budgets, may call " +
			"only what its caller may, and is cancelled with its caller.",
		Fields: []ConfigField{
			{
				Name: "operation", Type: nameValue, Required: true,
				Description: "Any tool that agents may call, a workspace tool, or `SERVER.tool`.",
			},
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
			workspaceField.unprimed(),
		},
		Traits: Traits{TakesSlot: true, External: true, PassesResultOn: true},
		read:   readsConfig((*Vertex).readCall),
	})
}

// Call is the settings of a node that calls a tool.
type Call struct {
	Operation string
	Workspace Workspace
	// Arguments may hold placeholders in any of its strings.
	Arguments  map[string]any
	InputKey   string
	OutputKey  string // empty as for an LLM
	ResultPath string // the part of the reply to keep; empty for all
}

// IsOfWorkspace reports whether the node calls a workspace tool.
func (c *Call) IsOfWorkspace() bool { return slices.Contains(WorkspaceTools, c.Operation) }

// IsOutsideTool reports whether a name is that of an outside server's tool, SERVER.tool, or of all of them, SERVER.*.
func IsOutsideTool(name string) bool { return strings.Contains(name, ".") }

func (v *Vertex) readCall(config field) *Call {
	call := &Call{
		Operation:  config.need("operation").identifier(),
		Workspace:  readWorkspaceName(config),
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
