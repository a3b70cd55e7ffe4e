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
	Crew      agent.Crew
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

// Kinds returns every type of node.
func Kinds(services Services) map[graph.NodeType]run.Kind {
	nothing := run.Kind{Run: func(context.Context, *run.Step) error { return nil }}
	if !services.Unattended {
		services.Crew.Decide = services.awaitDecision
	}
	return map[graph.NodeType]run.Kind{
		graph.TypePassthrough: nothing,
		graph.TypeParallel:    nothing, // the scheduler holds its limits and its policy
		graph.TypeLLM:         work(services.runLLM),
		graph.TypeTransform:   kind(runTransform),
		graph.TypeRouter:      kind(runRouter),
		graph.TypeJoin:        kind(runJoin),
		graph.TypeLoop:        kind(runLoop),
		graph.TypeSubgraph:    waiting(services.runSubgraph),
		graph.TypeGate:        waiting(services.runGate),
		graph.TypeMap:         waiting(services.runMap),
		graph.TypeCall:        work(services.call),
		graph.TypeCode:        work(services.runCode),
		graph.TypeAgent:       work(services.runAgent),
		graph.TypeTask:        work(services.runTask),
		graph.TypePlanner:     work(services.runPlanner),
		graph.TypeTaskList:    waiting(runTaskList),
	}
}

func kind[Config any](body func(context.Context, *run.Step, *Config) error) run.Kind {
	return run.Kind{Run: func(ctx context.Context, s *run.Step) error {
		return body(ctx, s, s.Node().Config.(*Config)) // the plan pairs each type with its settings
	}}
}

// work is kind for a node that counts against max_parallelism.
func work[Config any](body func(context.Context, *run.Step, *Config) error) run.Kind {
	return run.Kind{Run: kind(body).Run, Limited: true}
}

// waiting is kind for a node that only waits for a person or for other steps.
func waiting[Config any](body func(context.Context, *run.Step, *Config) error) run.Kind {
	return run.Kind{Run: kind(body).Run, Waits: true}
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
