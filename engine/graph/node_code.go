package graph

// TypeCode is the type of a node that runs a script.
const TypeCode NodeType = "code"

func init() {
	declare(Declaration{
		Type:    TypeCode,
		Summary: "Runs a TypeScript script.",
		Details: "Give either `code` or `template`.",
		Fields: []ConfigField{
			{Name: "code", Type: textValue, InPrimer: true, Description: "The script, in TypeScript."},
			{Name: "template", Type: nameValue, Description: "The name of a stored script."},
			inputKeyField,
			outputKeyField,
		},
		Traits: Traits{TakesSlot: true, External: true, PassesResultOn: true},
		read:   readsConfig((*Vertex).readCode),
	})
}

// Code is the settings of a node that runs a script.
type Code struct {
	Source    string
	Template  string // the name of a stored script, used instead of Source
	InputKey  string // holds the script's input
	OutputKey string // empty as for an LLM
}

func (v *Vertex) readCode(config field) *Code {
	if config.get("code").given() == config.get("template").given() {
		config.fail("needs either code or the name of a template")
	}
	v.tools = codeTools[:1] // the tool that runs a script
	return &Code{
		Source:    config.get("code").text(""),
		Template:  config.get("template").identifier(),
		InputKey:  v.readInput(config.get("input_key")),
		OutputKey: v.output(config),
	}
}
