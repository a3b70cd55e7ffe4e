package engram

import (
	"context"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

type textArguments struct {
	Content string `json:"content"`
	placementArguments
}

func (s Services) savePrompt(ctx context.Context, from op.Origin, in textArguments) (savedNote, error) {
	saved, err := s.Memory.SavePrompt(ctx, from, api.Draft{
		Content: in.Content,
		Session: in.SessionID,
		Project: in.Project,
	})
	if err != nil {
		return savedNote{}, err
	}
	if saved.Outcome == api.Skipped {
		message := "Prompt not saved: the operator has switched prompt capture off" + inProject(saved.Project)
		return s.savedNote(ctx, from, saved, message), nil
	}
	message := fmt.Sprintf("Prompt saved: %q as #%d", search.Line(saved.Content, 80), saved.ID)
	return s.savedNote(ctx, from, saved, message), nil
}

func (s Services) summarise(ctx context.Context, from op.Origin, in textArguments) (savedNote, error) {
	if memory.Clean(in.Content) == "" {
		return savedNote{}, op.Errorf(op.CodeInvalidParams, "a summary needs content, which may not be blank")
	}
	saved, err := s.Memory.Save(ctx, from, api.Draft{
		Content: in.Content,
		Type:    store.SummaryType,
		Session: in.SessionID,
		Project: in.Project,
	})
	if err != nil {
		return savedNote{}, err
	}
	message := fmt.Sprintf("Session summary saved as #%d%s", saved.ID, inProject(saved.Project))
	return s.savedNote(ctx, from, saved, message), nil
}

type startArguments struct {
	ID        string `json:"id"`
	Project   string `json:"project,omitempty" jsonschema:"Leave it out for the project of the directory."`
	Directory string `json:"directory,omitempty"`
}

func (s Services) startSession(ctx context.Context, from op.Origin, in startArguments) (envelope, error) {
	started, err := s.Memory.StartSession(ctx, from, store.Session{
		ID:        in.ID,
		Project:   in.Project,
		Directory: in.Directory,
	})
	if err != nil {
		return envelope{}, err
	}
	message := fmt.Sprintf("Session %q started%s", started.ID, inProject(started.Project))
	return s.replyForProject(ctx, from, started.Project, message), nil
}

type endArguments struct {
	ID      string `json:"id"`
	Summary string `json:"summary,omitempty"`
}

func (s Services) endSession(ctx context.Context, from op.Origin, in endArguments) (envelope, error) {
	if memory.Clean(in.ID) == "" {
		return envelope{}, op.Errorf(op.CodeInvalidParams, "give the id of the session to end")
	}
	if _, err := s.Memory.Summarise(ctx, from, in.ID, in.Summary, true); err != nil {
		return envelope{}, err
	}
	ended, err := s.Memory.Session(ctx, in.ID)
	return s.replyForProject(ctx, from, ended.Project, fmt.Sprintf("Session %q completed", ended.ID)), err
}
