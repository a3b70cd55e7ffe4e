package agentgraph

import (
	"strings"
	"testing"

	"mimir/engine/graph"
)

func TestThePrimerHasEveryNodeType(t *testing.T) {
	for _, nodeType := range graph.NodeTypes() {
		if want := "\n" + string(nodeType); !strings.Contains(specPrimer, want) {
			t.Errorf("got %s, want a line that starts with %s", specPrimer, nodeType)
		}
	}
}
