package graph

import "mimir/engine/jsonval"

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
	config.object("retry", "operation", "arguments", "input_key", "output_key", "result_path")
	call := &Call{
		Operation:  config.need("operation").identifier(),
		InputKey:   v.read(config.get("input_key"), InputKey),
		OutputKey:  v.output(config),
		ResultPath: config.get("result_path").key(""),
	}
	call.Arguments, _ = as(config.get("arguments"), map[string]any{})
	jsonval.AnyText(call.Arguments, func(text string) bool {
		v.readPlaceholders(config.get("arguments"), text)
		return false
	})
	return call
}

// Code is the settings of a node that runs a script.
type Code struct {
	Source    string
	Template  string // the name of a stored script, used instead of Source
	InputKey  string // holds the script's input
	OutputKey string // empty as for an LLM
}

func (v *Vertex) readCode(config field) *Code {
	config.object("retry", "code", "template", "input_key", "output_key")
	if config.get("code").given() == config.get("template").given() {
		config.fail("needs either code or the name of a template")
	}
	return &Code{
		Source:    config.get("code").text(""),
		Template:  config.get("template").identifier(),
		InputKey:  v.read(config.get("input_key"), InputKey),
		OutputKey: v.output(config),
	}
}
