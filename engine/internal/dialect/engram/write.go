package engram

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
)

// placementArguments holds the arguments that say which session and project a record belongs to.
type placementArguments struct {
	SessionID string `json:"session_id,omitempty"`
	Project   string `json:"project,omitempty" jsonschema:"Leave it out for the current project."`
}

type saveArguments struct {
	Title       string  `json:"title"`
	Content     string  `json:"content,omitempty" jsonschema:"Markdown, up to 1 MiB. It is required."`
	Observation string  `json:"observation,omitempty" jsonschema:"Another name for content."`
	Type        string  `json:"type,omitempty" jsonschema:"Such as decision, architecture, bugfix, pattern, config, discovery or preference."`
	Scope       string  `json:"scope,omitempty" jsonschema:"project (the default), personal, or global for every project."`
	TopicKey    string  `json:"topic_key,omitempty" jsonschema:"Such as architecture/auth, for a subject that changes."`
	Supersedes  []int64 `json:"supersedes,omitempty" jsonschema:"Ids of notes that this replaces."`
	placementArguments
}

type savedNote struct {
	envelope
	ID      int64       `json:"id"`
	SyncID  string      `json:"sync_id"`
	Outcome api.Outcome `json:"outcome"`
	succession
	// These fields of Engram's never vary, because Mimir truncates no note and holds none back for review.
	State            string     `json:"state"`
	Truncation       truncation `json:"truncation"`
	JudgmentRequired bool       `json:"judgment_required"`
}

// succession has the notes that a save superseded, and those that it only seems to replace.
type succession struct {
	Superseded []int64       `json:"superseded,omitempty"`
	MayReplace []api.NoteRef `json:"may_replace,omitempty"`
}

func successionOf(saved api.Saved) succession {
	return succession{Superseded: saved.Superseded, MayReplace: saved.MayReplace}
}

func successionLines(saved api.Saved) (lines []string) {
	if saved.SupersededBy != 0 {
		lines = append(lines, fmt.Sprintf("It stays superseded by #%d. Read that note.", saved.SupersededBy))
	}
	for _, id := range saved.Superseded {
		lines = append(lines, fmt.Sprintf("It supersedes #%d.", id))
	}
	if len(saved.MayReplace) == 0 {
		return lines
	}
	lines = append(lines, "It may replace these notes, which are unchanged:")
	for _, note := range saved.MayReplace {
		lines = append(lines, fmt.Sprintf("- #%d %q (%s)", note.ID, note.Title, note.UpdatedAt.UTC().Format(time.DateOnly)))
	}
	return append(lines, fmt.Sprintf(
		"If one no longer holds, repeat this save with its id in supersedes, such as [%d]. That adds no second note.",
		saved.MayReplace[0].ID))
}

type truncation struct {
	OriginalBytes int  `json:"original_bytes"`
	LimitBytes    int  `json:"limit_bytes"`
	Truncated     bool `json:"truncated"`
}

const stateActive = "active"

func (s Services) savedNote(ctx context.Context, from op.Origin, saved api.Saved, lines ...string) savedNote {
	if saved.Warning != "" {
		lines = append(lines, saved.Warning)
	}
	return savedNote{
		envelope:   s.replyForProject(ctx, from, saved.Project, lines...),
		ID:         saved.ID,
		SyncID:     saved.UID,
		Outcome:    saved.Outcome,
		succession: successionOf(saved),
		State:      stateActive,
		Truncation: truncation{OriginalBytes: len(saved.Content), LimitBytes: api.MaxNoteBytes},
	}
}

func (s Services) save(ctx context.Context, from op.Origin, in saveArguments) (savedNote, error) {
	saved, err := s.Memory.Save(ctx, from, api.Draft{
		Title:   in.Title,
		Content: cmp.Or(in.Content, in.Observation),
		Type:    in.Type,
		Scope:   in.Scope,
		Topic:   in.TopicKey,
		Session: in.SessionID,
		Project: in.Project,

		Supersedes: in.Supersedes,
	})
	if err != nil {
		return savedNote{}, err
	}

	outcome := "created"
	switch saved.Outcome {
	case api.Updated:
		outcome = fmt.Sprintf("updated to revision %d", saved.Revision)
	case api.Duplicate:
		outcome = "a duplicate of what it already said"
	}

	lines := []string{fmt.Sprintf("Memory saved: %q (%s) as #%d, %s",
		search.Line(saved.Title, titleBytes), search.Line(saved.Type, nameBytes), saved.ID, outcome)}
	if saved.Project == "" {
		lines = append(lines, "It is in no project. To save in one, name it in each call.")
	}
	lines = append(lines, successionLines(saved)...)
	if saved.Topic == "" {
		lines = append(lines, suggestion(saved.Type, saved.Title, saved.Content))
	}
	return s.savedNote(ctx, from, saved, lines...), nil
}

func suggestion(noteType, title, content string) string {
	return "Suggested topic_key: " + memory.SuggestTopic(noteType, title, content)
}

type suggestArguments struct {
	Type    string `json:"type,omitempty"`
	Title   string `json:"title,omitempty"`
	Content string `json:"content,omitempty"`
}

type suggestReply struct {
	envelope
	TopicKey string `json:"topic_key"`
}

func (s Services) suggestTopic(ctx context.Context, from op.Origin, in suggestArguments) (suggestReply, error) {
	if memory.Clean(in.Title+in.Content) == "" {
		return suggestReply{}, op.Errorf(op.CodeInvalidParams, "give a title or content to make the key from")
	}
	resolved, err := s.Memory.ResolveProject(ctx, from, "")
	message := suggestion(in.Type, in.Title, in.Content)
	return suggestReply{
		envelope: replyAt(resolved, message),
		TopicKey: memory.SuggestTopic(in.Type, in.Title, in.Content),
	}, err
}

type updateArguments struct {
	ID       int64   `json:"id"`
	Title    *string `json:"title,omitempty"`
	Content  *string `json:"content,omitempty"`
	Type     *string `json:"type,omitempty"`
	Project  *string `json:"project,omitempty"`
	Scope    *string `json:"scope,omitempty"`
	TopicKey *string `json:"topic_key,omitempty"`
	Find     string  `json:"find,omitempty" jsonschema:"Exact text to replace wherever the content has it, in place of giving all of the content."`
	Replace  *string `json:"replace,omitempty"`
}

func (s Services) edit(ctx context.Context, from op.Origin, in updateArguments) (api.Record, error) {
	replacement := dialect.ValueOr(in.Replace, "")
	lacksReplace := in.Find != "" && in.Replace == nil
	lacksFind := in.Find == "" && replacement != ""
	if lacksReplace || lacksFind {
		return api.Record{}, op.Errorf(op.CodeInvalidParams,
			"find and replace go together; to take the text out, give an empty replace")
	}

	return s.Memory.Edit(ctx, from, api.RecordEdit{
		ID:      in.ID,
		Title:   in.Title,
		Content: in.Content,
		Type:    in.Type,
		Project: in.Project,
		Scope:   in.Scope,
		Topic:   in.TopicKey,
		Find:    in.Find,
		Replace: replacement,
	})
}

func (s Services) update(ctx context.Context, from op.Origin, in updateArguments) (savedNote, error) {
	note, err := s.edit(ctx, from, in)
	if err != nil {
		return savedNote{}, err
	}
	warning := s.Memory.Warning(dialect.ValueOr(in.Title, ""), dialect.ValueOr(in.Content, ""),
		dialect.ValueOr(in.Replace, ""))
	message := fmt.Sprintf("Memory updated: #%d %q (%s, scope=%s), now revision %d",
		note.ID, search.Line(note.Title, titleBytes), search.Line(note.Type, nameBytes), note.Scope, note.Revision)
	return s.savedNote(ctx, from, api.Saved{Record: note, Outcome: api.Updated, Warning: warning}, message), nil
}

type deleteArguments struct {
	ID   int64 `json:"id"`
	Hard bool  `json:"hard_delete,omitempty"`
}

// remove hides a record, and returns words that say what became of it.
// Only the operator can erase a record, so a hard delete asks the operator.
func (s Services) remove(ctx context.Context, from op.Origin, id int64, hard bool) (outcome string, _ error) {
	if !hard {
		_, _, err := s.Memory.Change(ctx, from, api.RecordChange{IDs: []int64{id}, Action: api.Delete})
		return "soft-deleted", err
	}
	record, err := s.Memory.Hide(ctx, from, id)
	if err != nil {
		return "", err
	}

	asked, err := s.RequestErasure(ctx, from, record)
	if err != nil && !op.HasCode(err, api.CodeApprovalCapacity) {
		return "", fmt.Errorf("memory #%d is hidden, but the operator could not be asked to erase it: %w", id, err)
	}
	if !asked {
		return "is hidden and not erased: too many requests wait for the operator, so ask again later", nil
	}
	return "is hidden, and the operator has been asked to erase it for good", nil
}

func (s Services) delete(ctx context.Context, from op.Origin, in deleteArguments) (envelope, error) {
	resolved, err := s.Memory.ResolveProject(ctx, from, "")
	if err != nil {
		return envelope{}, err
	}
	outcome, err := s.remove(ctx, from, in.ID, in.Hard)
	return replyAt(resolved, fmt.Sprintf("Memory #%d %s", in.ID, outcome)), err
}

type pinReply struct {
	Result string `json:"result"`
	ID     int64  `json:"id"`
	SyncID string `json:"sync_id"`
	Pinned bool   `json:"pinned"`
}

func (s Services) pin(action api.RecordAction) handler[api.RecordRef, pinReply] {
	return func(ctx context.Context, from op.Origin, in api.RecordRef) (pinReply, error) {
		r, _, err := s.Memory.Change(ctx, from, api.RecordChange{IDs: []int64{in.ID}, Action: action})
		return pinReply{
			Result: fmt.Sprintf("Memory #%d %s", r.ID, action.Done()),
			ID:     r.ID,
			SyncID: r.UID,
			Pinned: r.Pinned,
		}, err
	}
}

type captureArguments struct {
	Content string `json:"content"`
	Source  string `json:"source,omitempty"`
	placementArguments
}

type captureReply struct {
	envelope
	memory.CaptureCounts
}

func (s Services) capture(ctx context.Context, from op.Origin, in captureArguments) (captureReply, error) {
	resolved, err := s.Memory.ResolveProject(ctx, from, in.Project)
	if err != nil {
		return captureReply{}, err
	}
	counts, err := s.Memory.Capture(ctx, from, api.Draft{
		Content: in.Content,
		Tool:    cmp.Or(in.Source, "mcp-passive"),
		Session: in.SessionID,
		Project: in.Project,
	})
	message := fmt.Sprintf("Passive capture: extracted=%d saved=%d duplicates=%d",
		counts.Extracted, counts.Saved, counts.Duplicates)
	return captureReply{envelope: replyAt(resolved, message), CaptureCounts: counts}, err
}
