package graph

import (
	"slices"
	"strings"
)

// deniedKeys are refused under the config of any node but a shell, which the gate guards, because they would name a
// program, a secret or an address.
var deniedKeys = []string{
	"command", "shell", "script", "filesystem", "secret", "env", "environment", "base_url", "provider_url",
}

// Fields that several node types have.
var (
	inputKeyField = ConfigField{
		Name: "input_key", Type: keyValue, Default: InputKey,
		Description: "The key that holds the node's input.",
	}
	outputKeyField = ConfigField{
		Name: "output_key", Type: keyValue,
		Description: "The key that takes the result. Without it, the result becomes `__input__` for the next node, " +
			"and can also be read under the node's id.",
	}
	promptField = ConfigField{
		Name: "prompt", Type: textValue, Default: "{input}",
		Description: "The prompt, if the node itself has no `prompt`. `{input}` is the value at `input_key`, and " +
			"`{key}` is any other key.",
	}
	retryField = ConfigField{
		Name: "retry", Type: retryValue,
		Description: "How the node is tried again after a transient error. Without it, only a model call that " +
			"the server answers with 408, 429 or 5xx is tried again.",
	}
)

// retryFields is the members of config.retry.
var retryFields = []ConfigField{
	{
		Name: "max_attempts", Type: integerFrom(1).with("maximum", 100), Default: 3,
		Description: "Attempts in all, up to 100.",
	},
	{Name: "initial_delay_ms", Type: millisValue, Default: 250, Description: "The wait before the second attempt."},
	{Name: "max_delay_ms", Type: millisValue, Default: 5000, Description: "The longest wait between attempts."},
	{
		Name: "backoff_factor", Type: jsonType("number", "number").with("minimum", 0), Default: 2,
		Description: "Each wait is this many times the previous wait.",
	},
	{Name: "jitter", Type: flagValue, Default: false, Description: "Varies each wait at random."},
}

// readConfig checks a node's config against the declaration of its type, and sets v.Config and v.Retry.
func (c *compiler) readConfig(v *Vertex, node Node) {
	config := v.at.get("config")
	if !config.given() {
		config.value = map[string]any{}
	}
	for name, f := range config.members() {
		isOfShell := v.Type == TypeShell && (name == "command" || name == "env")
		if slices.Contains(deniedKeys, strings.ToLower(name)) && !isOfShell {
			f.fail("a spec may not name a program, a secret or an address; remove it")
		}
	}
	if _, ok := config.value.(map[string]any); !ok {
		return
	}
	v.Retry = readRetry(config.get("retry"))
	if node.Routes != nil && v.Type != TypeRouter {
		v.at.get("routes").warn("only a router has routes, so these are ignored")
	}

	declaration := declarations[v.Type]
	if declaration == nil {
		c.reportUnknownType(v)
		return
	}
	config.object(declaration.knownNames()...)
	if declaration.read != nil {
		v.Config = declaration.read(v, config, node)
	}
}

func (c *compiler) reportUnknownType(v *Vertex) {
	f := v.at.get("type")
	if v.Type == "tool" || v.Type == "external" {
		problem := f.problem("%s nodes are not supported, because a spec never picks a program to run", v.Type)
		problem.Unsupported = true
		c.errors = append(c.errors, problem)
		return
	}
	if _, isText := f.value.(string); isText { // any other value has been reported already
		oneOf(f, NodeTypes()...)
	}
}

// prompt returns the node's prompt, which may be on the node or under its config.
func (v *Vertex) prompt(config field, node Node, fallback string) string {
	f := config.get("prompt")
	var prompt string
	if node.Prompt != nil {
		f = v.at.get("prompt")
		prompt = *node.Prompt
	} else {
		prompt = f.text(fallback)
	}
	if strings.TrimSpace(prompt) == "" && v.Type != TypeGate && !config.get("context_file").given() {
		f.refuse("is empty; write a prompt, or leave it out to send the node's input")
	}
	v.readPlaceholders(f, prompt)
	return prompt
}

func readRetry(f field) *Retry {
	if !f.given() || !f.object(fieldNames(retryFields)...) {
		return nil
	}
	return &Retry{
		MaxAttempts:  f.get("max_attempts").integer(3, 1, 100),
		InitialDelay: f.get("initial_delay_ms").millis(250, 0),
		MaxDelay:     f.get("max_delay_ms").millis(5000, 0),
		Factor:       f.get("backoff_factor").number(2, 0, 100),
		Jitter:       f.get("jitter").flag(),
	}
}
