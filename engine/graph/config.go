package graph

import (
	"maps"
	"slices"
	"strings"
)

// deniedKeys are refused under any node's config, because they would name a program, a secret or an address.
var deniedKeys = []string{
	"command", "shell", "script", "filesystem", "secret", "env", "environment", "base_url", "provider_url",
}

func (c *compiler) readConfig(v *Vertex, node Node) {
	config := v.at.get("config")
	if !config.given() {
		config.value = map[string]any{}
	}
	for name, f := range config.members() {
		if slices.Contains(deniedKeys, strings.ToLower(name)) {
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
	switch read := readers[v.Type]; {
	case read != nil:
		v.Config = read(v, config, node)
	case v.Type == TypePassthrough:
		config.object("retry")
	case v.Type == "tool" || v.Type == "external":
		p := v.at.get("type").problem("%s nodes are not supported, because a spec never picks a program to run", v.Type)
		p.Unsupported = true
		c.errors = append(c.errors, p)
	default:
		if _, isText := v.at.get("type").value.(string); isText {
			oneOf(v.at.get("type"), append([]NodeType{TypePassthrough}, slices.Sorted(maps.Keys(readers))...)...)
		}
	}
}

type reader func(v *Vertex, config field, node Node) any

// readers is filled by init, since a map reads the node inside it.
var readers map[NodeType]reader

func init() {
	readers = map[NodeType]reader{
		TypeLLM: withNode((*Vertex).readLLM), TypeGate: withNode((*Vertex).readGate), TypeAgent: withNode((*Vertex).readAgent), TypePlanner: withNode((*Vertex).readPlanner),
		TypeTransform: alone((*Vertex).readTransform), TypeJoin: alone((*Vertex).readJoin), TypeLoop: alone((*Vertex).readLoop),
		TypeSubgraph: alone((*Vertex).readSubgraph), TypeParallel: alone((*Vertex).readParallel), TypeMap: alone((*Vertex).readMap), TypeCall: alone((*Vertex).readCall),
		TypeCode: alone((*Vertex).readCode), TypeTask: withNode((*Vertex).readTaskNode), TypeTaskList: alone((*Vertex).readTaskList),
		TypeRouter: func(v *Vertex, config field, node Node) any { return v.readRouter(config, node) },
	}
}

func withNode[Config any](read func(*Vertex, field, Node) Config) reader {
	return func(v *Vertex, config field, node Node) any { return read(v, config, node) }
}

func alone[Config any](read func(*Vertex, field) Config) reader {
	return func(v *Vertex, config field, _ Node) any { return read(v, config) }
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
		f.refuse("is empty; write one, or leave it out to send the node's input")
	}
	v.readPlaceholders(f, prompt)
	return prompt
}

func readRetry(f field) *Retry {
	if !f.given() || !f.object("max_attempts", "initial_delay_ms", "backoff_factor", "max_delay_ms", "jitter") {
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
