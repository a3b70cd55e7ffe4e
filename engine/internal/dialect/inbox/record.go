package inbox

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session/spool"
	"mimir/engine/op"
)

// record stores an event of a hook, and returns the session's recovery brief if the hook asks for it.
func (s Services) record(ctx context.Context, from op.Origin, event api.AgentEvent) (api.Brief, error) {
	located := spool.Event{AgentEvent: event, Folder: from.Folder, Project: from.Project}
	if err := s.Events.Record(ctx, located); err != nil {
		return api.Brief{}, err
	}
	if event.BriefBytes == 0 {
		return api.Brief{}, nil
	}
	from.Client = event.Agent
	return s.Recover(ctx, from, memory.Clean(event.Session), event.BriefBytes)
}
