package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
)

const (
	// wholeListBytes is how many bytes of long approvals a list includes in full. Later ones are abridged.
	wholeListBytes = 4 << 20
	// abridgedRunes is how much of each text an abridged approval keeps.
	abridgedRunes = 300
	// abridgedArguments is how many of a tool's arguments an abridged approval keeps.
	abridgedArguments = 16
	// maxCachedAbridged is the size at which the cache of abridged approvals is emptied.
	maxCachedAbridged = 4096
)

// selectShortApprovals leaves long payloads unread.
var selectShortApprovals = selectApprovalsBy(func(payload string) string {
	return fmt.Sprintf(`iif(%s, NULL, %s.body)`, isLong(payload), payload)
})

func (s *Store) findApprovals(ctx context.Context, f ApprovalFilter) ([]storedApproval, error) {
	query := selectShortApprovals + `WHERE true`
	var args []any
	where := func(applies bool, condition string, value any) {
		if applies {
			query += ` AND ` + condition
			args = append(args, value)
		}
	}
	where(f.RunID != "", `r.id = ?`, f.RunID)
	where(f.Checkpoint != "", `a.checkpoint = ?`, f.Checkpoint)
	where(f.Status != "", `a.status = ?`, f.Status)
	where(f.HasAnswer, `(a.answer IS NOT NULL) = ?`, true)
	where(f.Outside || f.OfRuns, `(a.run IS NULL) = ?`, f.Outside)
	query += ` ORDER BY a.number`
	if !f.OldestFirst {
		query += ` DESC`
	}
	// SQLite would plan the query anew for each bare number.
	return queryAll(ctx, s, approvalColumns, query+` LIMIT CAST(? AS INTEGER)`, append(args, f.Limit)...)
}

// Approvals lists approvals, newest first. Some may be abridged, but never the first.
func (s *Store) Approvals(ctx context.Context, f ApprovalFilter) ([]Approval, error) {
	found, err := s.findApprovals(ctx, f)
	if err != nil {
		return nil, err
	}
	return s.fillApprovals(ctx, found)
}

// ResolvedApprovals lists the approvals that most recently stopped being pending. Some may be abridged.
func (s *Store) ResolvedApprovals(ctx context.Context, limit int) ([]Approval, error) {
	found, err := queryAll(ctx, s, approvalColumns, selectShortApprovals+`
		WHERE a.decided_at IS NOT NULL ORDER BY a.decided_at DESC, a.number DESC LIMIT ?`, limit)
	if err != nil {
		return nil, err
	}
	return s.fillApprovals(ctx, found)
}

// WholeApprovals yields what Approvals lists, with nothing abridged. It reads one long approval at a time.
func (s *Store) WholeApprovals(ctx context.Context, f ApprovalFilter) iter.Seq2[Approval, error] {
	return func(yield func(Approval, error) bool) {
		found, err := s.findApprovals(ctx, f)
		if err != nil {
			yield(Approval{}, err)
		}
		for _, a := range found {
			if a.isLong {
				a.Approval, err = s.Approval(ctx, a.ID)
			}
			if !yield(a.Approval, err) || err != nil {
				return
			}
		}
	}
}

// fillApprovals reads the texts of the long approvals: in full until wholeListBytes is used up, then abridged.
func (s *Store) fillApprovals(ctx context.Context, found []storedApproval) ([]Approval, error) {
	approvals := make([]Approval, 0, len(found))
	room := wholeListBytes
	for _, a := range found {
		if !a.isLong {
			approvals = append(approvals, a.Approval)
			continue
		}
		if short, isKnown := s.abridged.get(a.version); isKnown && room <= 0 {
			approvals = append(approvals, short)
			continue
		}
		whole, err := s.Approval(ctx, a.ID)
		switch {
		case errors.Is(err, ErrNotFound): // the approval has just been pruned
		case err != nil:
			return nil, err
		case a.Status != whole.Status: // the approval has just been decided, and keeps the status that the query saw
			short := abridge(whole)
			short.Status = a.Status
			approvals = append(approvals, short)
		case room <= 0:
			approvals = append(approvals, abridge(whole))
		default:
			room -= len(whole.Question) + len(whole.Value) + len(whole.Edited) + whole.Work.patchBytes()
			approvals = append(approvals, whole)
		}
	}
	return approvals, nil
}

func abridge(a Approval) Approval {
	a.Abridged = true
	a.Question = abridgeText(a.Question)
	a.Edited = nil
	a.Work = nil
	if a.Kind().IsAboutTool() {
		a.Value = abridgeArguments(a.Value)
	} else {
		a.Value = nil
	}
	return a
}

// abridgeArguments keeps enough of a tool's input to name its command or its file.
func abridgeArguments(input json.RawMessage) json.RawMessage {
	var arguments map[string]any
	_ = json.Unmarshal(input, &arguments) // an input that is not an object has no arguments
	kept := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if text, isText := arguments[name].(string); isText && len(kept) < abridgedArguments {
			kept[abridgeText(name)] = abridgeText(text)
		}
	}
	return json.RawMessage(jsonText(kept))
}

func abridgeText(text string) string { return fmt.Sprintf("%.*s", abridgedRunes, text) }

// abridgedCache holds the abridged form of long approvals, so that a list need not read them again.
type abridgedCache struct {
	mu        sync.Mutex
	byVersion map[string]Approval
}

func (c *abridgedCache) get(version string) (Approval, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a, isKnown := c.byVersion[version]
	return a, isKnown
}

func (c *abridgedCache) put(a storedApproval) {
	short := abridge(a.Approval)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byVersion == nil || len(c.byVersion) >= maxCachedAbridged {
		c.byVersion = map[string]Approval{}
	}
	c.byVersion[a.version] = short
}
