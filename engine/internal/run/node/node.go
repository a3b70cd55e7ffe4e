// Package node says what each type of node does.
package node

import (
	"context"

	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/op"
)

// Services is what nodes reach outside their run.
type Services struct {
	Models    *model.Pool
	Approvals *approval.Queue
	Agents    agent.Runner
	// Unattended says that no operator can be reached.
	Unattended bool
	// Graph returns the current version of a stored graph.
	Graph func(ctx context.Context, name string) (*graph.Plan, error)
	// ReadFile returns the text of a file that a caller in folder may read.
	ReadFile func(folder, path string) (string, error)
	// Operation returns an operation that agents may call.
	Operation func(name string) (*op.Entry, error)
	// Witness returns a captured source text.
	Witness func(ctx context.Context, id string) (receipt.Source, error)
}

// runner makes one attempt at a step.
type runner = func(context.Context, *run.Step) error

// Kinds returns how to run each type of node. How a type is scheduled follows from its declared traits.
func Kinds(services Services) map[graph.NodeType]run.Kind {
	if !services.Unattended {
		services.Agents.Decide = services.awaitDecision
	}
	runners := map[graph.NodeType]runner{
		graph.TypeAgent:       withConfig(services.runAgent),
		graph.TypeCall:        withConfig(services.call),
		graph.TypeCode:        withConfig(services.runCode),
		graph.TypeGate:        withConfig(services.runGate),
		graph.TypeJoin:        withConfig(runJoin),
		graph.TypeLLM:         withConfig(services.runLLM),
		graph.TypeLoop:        withConfig(runLoop),
		graph.TypeMap:         withConfig(services.runMap),
		graph.TypeParallel:    doNothing, // the scheduler enforces its limits and its policy
		graph.TypePassthrough: doNothing,
		graph.TypePlanner:     withConfig(services.runPlanner),
		graph.TypeRouter:      withConfig(runRouter),
		graph.TypeShell:       withConfig(services.runShell),
		graph.TypeSubgraph:    withConfig(services.runSubgraph),
		graph.TypeTask:        withConfig(services.runTask),
		graph.TypeTaskList:    withConfig(runTaskList),
		graph.TypeTransform:   withConfig(runTransform),
	}

	kinds := make(map[graph.NodeType]run.Kind, len(runners))
	for nodeType, runStep := range runners {
		traits := nodeType.Traits()
		kinds[nodeType] = run.Kind{
			Run:     runStep,
			Limited: traits.TakesSlot,
			Waits:   traits.WaitsForOperator || traits.Nests,
		}
	}
	return kinds
}

func doNothing(context.Context, *run.Step) error { return nil }

// withConfig adapts a function that takes the settings of its node type.
func withConfig[Config any](body func(context.Context, *run.Step, *Config) error) runner {
	return func(ctx context.Context, s *run.Step) error {
		return body(ctx, s, s.Node().Config.(*Config)) // the plan pairs each type with its settings
	}
}

// answer writes a node's result. With no output key, the result becomes the next node's input and is also kept
// under the node's id.
func answer(s *run.Step, outputKey string, value any) {
	if outputKey == "" {
		s.SetBoth(graph.InputKey, s.Node().ID, value)
	} else {
		s.Set(outputKey, value)
	}
}
