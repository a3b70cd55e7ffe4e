package inbox

import (
	"cmp"
	"context"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session"
	"mimir/engine/op"
)

// record stores an event of a hook. It returns what the session's model should be told: the session's recovery brief if
// the hook asks for it, the brief of the session that a hand-over's prompt names, or else any news from memory.
func (s Services) record(ctx context.Context, from op.Origin, event api.AgentEvent) (api.Brief, error) {
	event.Agent = cmp.Or(event.Agent, from.Client)
	sessionID := memory.Clean(event.Session)
	reader := from
	reader.Client = event.Agent
	reader.Thread = sessionID

	handedOver := session.HandedOverBy(event.Kind, event.Text)
	wantsNews := s.wantsNews(event) && handedOver == ""
	var opening string
	if wantsNews { // the opening is for a session that has had no prompt, so it is made before this event is stored
		opening = s.orNothing(s.Memory.Opening(ctx, reader, sessionID))
	}
	if err := s.Board.Record(ctx, from, event); err != nil {
		return api.Brief{}, err
	}
	if handedOver != "" {
		return s.Recover(ctx, reader, handedOver, session.HandoverBriefBytes)
	}
	if event.BriefBytes > 0 {
		return s.Recover(ctx, reader, sessionID, event.BriefBytes)
	}
	if !wantsNews {
		return api.Brief{}, nil
	}
	corrections := s.orNothing(s.Memory.Corrections(ctx, reader))
	return api.Brief{Session: sessionID, Text: strings.TrimSpace(opening + "\n" + corrections)}, nil
}

// wantsNews reports whether an event is answered with news from memory. While the store is busy, no agent is made to
// wait for it, and the news keeps until the next prompt.
func (s Services) wantsNews(event api.AgentEvent) bool {
	isBeforeTurn := event.Kind == api.EventStart || event.Kind == api.EventPrompt
	return isBeforeTurn && event.TakesContext && !event.Subagent && event.BriefBytes == 0 && !s.Board.IsBusy()
}

// orNothing logs a failure to make some news, which is no reason to refuse an event.
func (s Services) orNothing(news string, err error) string {
	if err != nil {
		s.Board.Log.Warn("a session could not be told news from memory", "error", err)
		return ""
	}
	return news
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
