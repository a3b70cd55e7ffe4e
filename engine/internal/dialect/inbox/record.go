package inbox

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
)

// record stores an event of a hook, and returns the session's recovery brief if the hook asks for it.
func (s Services) record(ctx context.Context, from op.Origin, event api.AgentEvent) (api.Brief, error) {
	event.Agent = cmp.Or(event.Agent, from.Client)
	if err := s.Board.Record(ctx, from, event); err != nil {
		return api.Brief{}, err
	}
	if event.BriefBytes == 0 {
		return api.Brief{}, nil
	}
	from.Client = event.Agent
	return s.Recover(ctx, from, memory.Clean(event.Session), event.BriefBytes)
}

// reportedEvent is an event over HTTP, with the project that its agent was told to work in.
type reportedEvent struct {
	api.AgentEvent
	Project string `json:"project,omitempty"`
}

func (s Services) postEvent(ctx context.Context, from op.Origin, in reportedEvent) (api.Brief, error) {
	from.Project = cmp.Or(in.Project, from.Project)
	return s.record(ctx, from, in.AgentEvent)
}
