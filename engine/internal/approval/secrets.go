package approval

import (
	"bytes"
	"encoding/json"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// The layouts of an approval's two payloads.
var (
	RequestLayout = jsonval.LayoutOf[store.Request]()
	AnswerLayout  = jsonval.LayoutOf[store.Answer]()
)

// keptAfterDecision is how long an asker has to fetch an answer that is whole only in memory.
const keptAfterDecision = 30 * time.Minute

// originals holds, in memory only, the requests and answers that are stored with a secret masked. The operator
// decides on the whole request, and the asker gets the whole answer; the history has neither.
type originals struct {
	mu   sync.Mutex
	byID map[string]*original
}

type original struct {
	request, answer []byte // as JSON; nil if nothing in it was masked
	resolvedAt      time.Time
}

// change edits the original of an approval, and drops those that nobody will fetch any more.
func (o *originals) change(id string, edit func(*original)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for other, kept := range o.byID {
		if !kept.resolvedAt.IsZero() && time.Since(kept.resolvedAt) > keptAfterDecision {
			delete(o.byID, other)
		}
	}
	if o.byID == nil {
		o.byID = map[string]*original{}
	}
	if o.byID[id] == nil {
		o.byID[id] = &original{}
	}
	edit(o.byID[id])
}

func (o *originals) get(id string) original {
	o.mu.Lock()
	defer o.mu.Unlock()
	if kept := o.byID[id]; kept != nil {
		return *kept
	}
	return original{}
}

// startExpiry starts the time after which the original is dropped, if there is one.
func (o *originals) startExpiry(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if kept := o.byID[id]; kept != nil {
		kept.resolvedAt = time.Now()
	}
}

// Forget erases from the requests that are held in memory.
func (q *Queue) Forget(erase func(text string) string) {
	q.originals.mu.Lock()
	defer q.originals.mu.Unlock()
	for _, kept := range q.originals.byID {
		if kept.request != nil {
			kept.request = []byte(RequestLayout.Rewrite(string(kept.request), erase))
		}
	}
}

// maskFor returns how the texts of an approval are masked for the store. A run's own log holds its tokens already.
func (q *Queue) maskFor(runID string) func(text string) string {
	if runID != "" {
		return q.filter.FilterRelayed
	}
	return func(text string) string { return secret.WithoutTokens(q.filter.FilterRelayed(text)) }
}

// storableRequest returns a question's request as it may be stored, and keeps the original if that differs.
func (q *Queue) storableRequest(id string, question Question) store.Text {
	whole := jsonval.Encode(question.Request)
	masked := RequestLayout.Rewrite(string(whole), q.maskFor(question.RunID))
	if masked != string(whole) {
		q.originals.change(id, func(kept *original) { *kept = original{request: whole} })
	}
	return store.NewText([]byte(masked))
}

// restoreRequest is for a step that comes back to its question after a restart or a hold. It keeps the original
// value again, and the question as it now reads.
func (q *Queue) restoreRequest(stored api.Approval, question Question) {
	var allData *jsonval.Layout
	now := stored.Request
	now.Question = question.Request.Question
	if allData.Rewrite(string(question.Request.Value), q.maskFor(question.RunID)) == string(stored.Value) {
		now.Value = question.Request.Value
	}
	if now.Question == stored.Question && bytes.Equal(now.Value, stored.Value) {
		return
	}
	q.originals.change(stored.ID, func(kept *original) { kept.request = jsonval.Encode(now) })
	if stored.Status != store.ApprovalPending {
		q.originals.startExpiry(stored.ID)
	}
	q.feed.Publish(op.TopicApprovals)
}

// storable returns an outcome as it may be stored. A gate's run goes on with that. An agent, which acts on the
// answer, gets the original.
func (q *Queue) storable(a api.Approval, o outcome) (outcome, error) {
	mask := q.maskFor(a.RunID)
	for _, rule := range o.rules {
		if err := q.checkStorable(rule); err != nil {
			return o, err
		}
	}
	o.answer.Note = q.filter.FilterAuthored(o.answer.Note)
	whole := jsonval.Encode(o.answer)
	o.answer.Reply = mask(o.answer.Reply)
	if o.answer.Edited != nil {
		var allData *jsonval.Layout
		o.answer.Edited = json.RawMessage(allData.Rewrite(string(o.answer.Edited), mask))
	}
	if !a.Kind().IsAskedByGraph() && !bytes.Equal(whole, jsonval.Encode(o.answer)) {
		o.answer.Masked = true
		o.whole = whole
	}
	return o, nil
}

// withWholeRequest returns an approval with its request as it was asked, if that is still known.
func (q *Queue) withWholeRequest(a api.Approval) api.Approval {
	var whole store.Request
	if kept := q.originals.get(a.ID).request; kept != nil && json.Unmarshal(kept, &whole) == nil {
		a.Request = whole
	}
	return a
}

// asShown is an approval for the operator, who sees its secrets only while it waits.
func (q *Queue) asShown(a api.Approval) api.Approval {
	a.InTerminal = a.Status == store.ApprovalPending && q.presence.isReleased(a.ID)
	if a.Kind().IsAboutTool() && a.Ask.Action == "" { // as format 5 stored it
		ask := *a.Ask
		ask.Action = rules.ActionOf(ask.Tool)
		a.Ask = &ask
	}
	if a.Status != store.ApprovalPending || a.Abridged {
		return a
	}
	return q.withWholeRequest(a)
}

// asDecided is an approval for whoever asked, and is to act on it.
func (q *Queue) asDecided(a api.Approval) (api.Approval, error) {
	a = q.withWholeRequest(a)
	if !a.Masked {
		return a, nil
	}
	kept := q.originals.get(a.ID).answer
	if kept == nil {
		return a, op.Errorf(api.CodeExpired,
			"the operator's answer held a secret, so it was not stored, and is gone; ask again")
	}
	a.Answer = store.Answer{}
	err := json.Unmarshal(kept, &a.Answer)
	return a, err
}
