package graph

import "time"

// Efforts are the levels of reasoning that a spec or a setting may ask for.
var Efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// maxReplyTokens bounds max_tokens.
const maxReplyTokens = 1 << 20

// ModelOptions is how a node's model calls are made. The model's server decides each option that is zero.
type ModelOptions struct {
	Temperature *float64
	Effort      string
	// MaxReply caps the tokens of one reply, with its reasoning.
	MaxReply int
	// Timeout bounds one call. When it is zero, only silence is timed.
	Timeout time.Duration
}

// The fields that readModelOptions reads.
var (
	temperatureField = ConfigField{
		Name: "temperature", Type: jsonType("number", "number").with("minimum", 0).with("maximum", 2),
		Description: "From 0 to 2. Without it, the model's server decides.",
	}
	effortField = ConfigField{
		Name: "reasoning_effort", Type: enumOf(Efforts...),
		Description: "How much the model reasons. The setting `reasoning-effort` is the default.",
	}
	callTimeoutField = ConfigField{
		Name: "timeout_ms", Type: millisValue,
		Description: "A time limit on each model call. Without it, a call times out only if the server goes silent.",
	}
)

// readModelOptions reads the fields that every node with a model has. maxTokens is from the node itself.
func readModelOptions(config field, maxTokens *int) ModelOptions {
	options := ModelOptions{
		Temperature: optional(config.get("temperature"), func(f field) float64 { return f.number(0, 0, 2) }),
		Timeout:     config.get("timeout_ms").millis(0, 1),
	}
	if effort := config.get("reasoning_effort"); effort.given() {
		options.Effort = oneOf(effort, Efforts...)
	}
	if maxTokens != nil {
		options.MaxReply = *maxTokens
	}
	return options
}

func readMaxTokens(f field) *int {
	return optional(f.get("max_tokens"), func(f field) int { return f.integer(0, 1, maxReplyTokens) })
}
