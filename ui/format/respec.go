package format

import (
	"fmt"

	"mimir/engine/api"
)

// RetryPreview says in a line for each node what a retry with another spec does with it.
func RetryPreview(preview api.RetryPreview) string {
	width := 0
	for _, node := range preview.Nodes {
		width = max(width, len(node.Node))
	}
	return Lines(preview.Nodes, func(node api.NodeReuse) string {
		return fmt.Sprintf("%-*s  %s", width, node.Node, Join(string(node.Change), describeReuse(node)))
	})
}

func describeReuse(node api.NodeReuse) string {
	steps := node.Reused + node.Perhaps + node.Again
	if steps == 0 {
		return "runs if it is reached"
	}
	describe := func(count int, fate string) string {
		return If(count > 0, fate+If(steps > 1, " ("+Count(count, "step")+")"))
	}
	return Join(
		describe(node.Reused, "reused"),
		describe(node.Perhaps, "runs again only if its prompt changes"),
		describe(node.Again, "runs again"),
	)
}
