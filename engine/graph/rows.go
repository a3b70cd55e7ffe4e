package graph

// RowsNode is the id of the one node of a run for each row.
const RowsNode = "rows"

const rowsSpec = `{"name":"rows","entry":"rows","output_key":"summary","edges":[{"from":"rows","to":"END"}],
	"nodes":[{"id":"rows","type":"map",
	"config":{"graph_name":"g","fail_policy":"collect_partial","output_key":"summary"}}]}`

// ForEachRow returns the plan of a run that runs this plan once for each item of its input. That has this plan's name
// and spec, so it is never stored: a run makes it again from its spec.
func (p *Plan) ForEachRow() *Plan {
	outer, _ := Load([]byte(rowsSpec)) // a test runs it
	outer.Name = p.Name
	outer.JSON = p.JSON
	outer.Source = p.Source
	outer.Version = p.Version
	outer.Shape = p.Shape
	outer.MaxParallelism = p.MaxParallelism

	rows := outer.Start.Config.(*Map)
	rows.Graph = ""
	rows.Row = p
	rows.MaxParallelism = p.MaxParallelism
	outer.Start.subgraph = ""
	return outer
}

// Authored returns the plan of the spec as its author wrote it, which is this plan unless it came from ForEachRow.
func (p *Plan) Authored() *Plan {
	if rows, isMap := p.Start.Config.(*Map); isMap && rows.Row != nil {
		return rows.Row
	}
	return p
}
