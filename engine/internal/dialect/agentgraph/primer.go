package agentgraph

import "mimir/engine/graph"

// specPrimer teaches a model the format of a spec. Its lines about node types follow from their declarations.
var specPrimer = `A spec is {name, entry, nodes:[{id, type, prompt, config}], edges:[{from, to}], output_key}; ` +
	`"END" is a target. Several edges from a node run in parallel. A prompt may use {input} and any {state_key}. ` +
	"An llm node with no output_key passes its reply on as {input}, and under its own id. " +
	"Node types, with their main config fields:\n" + graph.Primer()
