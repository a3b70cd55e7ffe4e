package inbox

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/memory"
	"mimir/engine/op"
	"mimir/store"
)

func (s Services) record(ctx context.Context, from op.Origin, e api.AgentEvent) (api.Brief, error) {
	from.Client = e.Agent
	e.Prompt = memory.TypedText(e.Prompt)
	session, err := s.Memory.StartSession(ctx, from, store.Session{ID: e.Session, Agent: e.Agent, AgentRef: e.Transcript})
	switch {
	case err != nil:
	case memory.Clean(e.Prompt) != "":
		_, err = s.Memory.SavePrompt(ctx, from, api.Draft{Content: e.Prompt, Session: session.ID})
	case e.Summary != "" || e.Ended:
		_, err = s.Memory.Summarise(ctx, from, session.ID, e.Summary, e.Ended)
	case e.BriefBytes > 0:
		return s.Recover(ctx, from, session.ID, e.BriefBytes)
	}
	return api.Brief{}, err
}
