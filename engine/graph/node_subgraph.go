package graph

// TypeSubgraph is the type of a node that runs a stored graph.
const TypeSubgraph NodeType = "subgraph"

func init() {
	declare(Declaration{
		Type:    TypeSubgraph,
		Summary: "Runs a stored graph on one value.",
		Details: "Subgraphs nest at most four deep, and share the run's budgets.",
		Fields: []ConfigField{
			{Name: "graph_name", Type: nameValue, Required: true, Description: "The stored graph."},
			inputKeyField,
			{
				Name: "output_key", Type: keyValue, Default: subgraphOutputKey,
				Description: "The key that takes the graph's result.",
			},
		},
		Traits: Traits{Nests: true},
		read:   readsConfig((*Vertex).readSubgraph),
	})
}

const subgraphOutputKey = "__subgraph_output__"

// Subgraph is the settings of a node that runs a stored graph.
type Subgraph struct {
	Graph     string
	InputKey  string
	OutputKey string
}

func (v *Vertex) readSubgraph(config field) *Subgraph {
	subgraph := &Subgraph{
		Graph:     config.need("graph_name").identifier(),
		InputKey:  v.readInput(config.get("input_key")),
		OutputKey: v.write(config.get("output_key"), subgraphOutputKey),
	}
	v.subgraph = subgraph.Graph
	return subgraph
}
