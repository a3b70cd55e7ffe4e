// Package approval is the queue of questions for the operator. An approval is a
// row that leaves pending exactly once, whoever resolves it.
package approval

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/internal/workspace"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const maxPending = 1000

// Options is what a Queue works with.
type Options struct {
	Store  *store.Store
	Feed   *op.Feed
	Notary *receipt.Notary
	Filter *secret.Filter
	Access workspace.Access
	// Patience is how long after a keypress the operator counts as being at the console.
	Patience time.Duration
	// CheckSession has the requests withdrawn that a session's agent is past by now.
	CheckSession func(ctx context.Context, session string) error
	// Announce is told of each approval that begins to wait.
	Announce func(api.Approval)
	// CheckEdit says why an edit could not be acted on, while the operator can still fix it.
	CheckEdit func(ctx context.Context, a api.Approval, edited json.RawMessage) error
	// FailRun ends the run of a checkpoint whose approval was rejected or expired. No step waits for such an approval.
	FailRun func(ctx context.Context, runID string, why *op.Error)
	// EraseRecord removes a record for good. It calls approve within that write, and removes nothing if approve fails.
	EraseRecord func(ctx context.Context, id int64, by string, approve func(*store.Tx) error) error
}

// Queue holds the approvals of a store.
type Queue struct {
	store   *store.Store
	feed    *op.Feed
	notary  *receipt.Notary
	filter  *secret.Filter
	options Options
	// deadlines changes when an approval that can expire is made.
	deadlines   op.Signal
	resolutions op.Signal
	presence    presence
	originals   originals

	// mu guards waiters and room. Nothing else is locked or written under it.
	mu      sync.Mutex
	waiters map[string]chan struct{}
	room    chan struct{} // closed when there may be room in the queue
}

// New returns the queue of a store.
func New(options Options) *Queue {
	return &Queue{
		store: options.Store, feed: options.Feed, notary: options.Notary, filter: options.Filter, options: options,
		waiters:  map[string]chan struct{}{},
		presence: presence{patience: cmp.Or(options.Patience, DefaultPatience), askers: map[string]*asker{}},
	}
}

// Question is what a step asks, or what an agent asks about a checkpoint.
type Question struct {
	RunID, Step string
	Checkpoint  string
	Request     store.Request
	ExpiresAt   time.Time // zero for never
}

// Ticket follows an approval for the step that asked. Close it when done.
type Ticket struct {
	ID string
	// Resolved is closed once the approval has left pending.
	Resolved <-chan struct{}

	queue *Queue
}

// Ask puts a step's question to the operator, unless the step has asked before.
func (q *Queue) Ask(ctx context.Context, question Question) (*Ticket, error) {
	id, err := q.findOrCreate(ctx, question)
	if err != nil {
		return nil, err
	}
	resolved := make(chan struct{})
	q.mu.Lock()
	q.waiters[id] = resolved
	q.mu.Unlock()
	ticket := &Ticket{ID: id, Resolved: resolved, queue: q}

	// The approval is read again, since a decision may have come before anybody waited.
	current, err := q.store.Approval(ctx, id)
	if err != nil {
		ticket.Close()
		return nil, err
	}
	if current.Status != store.ApprovalPending {
		q.wake(id)
	}
	return ticket, nil
}

func (q *Queue) findOrCreate(ctx context.Context, question Question) (id string, _ error) {
	earlier, err := q.store.ApprovalOfStep(ctx, question.RunID, question.Step)
	if errors.Is(err, store.ErrNotFound) {
		return q.create(ctx, question)
	}
	if err != nil {
		return "", err
	}
	if earlier.Kind() == store.KindToolCall {
		q.restoreRequest(earlier, question)
	}
	return earlier.ID, nil
}

// NextVacancy returns a channel that is closed when the next approval leaves the queue.
func (q *Queue) NextVacancy() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.room == nil {
		q.room = make(chan struct{})
	}
	return q.room
}

// Close stops following the approval, and leaves it as it is.
func (t *Ticket) Close() { t.queue.wake(t.ID) }

// Withdraw takes back a question that nobody waits for any more.
func (t *Ticket) Withdraw(ctx context.Context) error {
	_, err := t.queue.resolve(ctx, t.ID, outcome{status: store.ApprovalWithdrawn})
	return err
}

// WithdrawOfStep takes back what a step has asked, if that is still pending.
func (q *Queue) WithdrawOfStep(ctx context.Context, runID, step string) error {
	asked, err := q.store.ApprovalOfStep(ctx, runID, step)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return q.WithdrawUnwanted(ctx, asked.ID)
}

func (q *Queue) newRow(question Question) store.ApprovalRow {
	random := make([]byte, 32)
	_, _ = rand.Read(random) // it never fails
	id := store.ApprovalPrefix + hex.EncodeToString(random)
	return store.ApprovalRow{
		ID: id, RunID: question.RunID, Step: question.Step, Checkpoint: question.Checkpoint,
		CreatedAt: time.Now(), ExpiresAt: question.ExpiresAt, Request: q.storableRequest(id, question),
	}
}

// create stores the question of a run. The rules, or a grant for the whole run, may decide it at once.
func (q *Queue) create(ctx context.Context, question Question) (id string, err error) {
	var verdict rules.Verdict
	if question.Request, verdict, err = q.judge(ctx, question.Request); err != nil {
		return "", err
	}
	grantedBy, err := q.grantForRun(ctx, question, verdict)
	if err != nil {
		return "", err
	}

	row := q.newRow(question)
	isPending := false
	err = q.store.Write(ctx, func(tx *store.Tx) error {
		ruled, isDecided, err := useRules(tx, verdict)
		switch {
		case err != nil:
			return err
		case isDecided:
			return q.storeDecided(ctx, tx, row, ruled)
		case grantedBy != "" && verdict.Effect != api.EffectDeny:
			return q.storeDecided(ctx, tx, row, outcome{status: store.ApprovalApproved, by: grantedBy})
		}
		isPending = true
		return q.enqueue(ctx, tx, row)
	})
	if err != nil || !isPending {
		q.originals.startExpiry(row.ID)
	}
	if err == nil {
		q.announceCreated(ctx, row, isPending)
	}
	return row.ID, err
}

// storeDecided stores an approval that was decided beforehand. It never waits, and so needs no room in the queue.
func (q *Queue) storeDecided(ctx context.Context, tx *store.Tx, row store.ApprovalRow, o outcome) error {
	if err := q.notary.Ask(tx, row); err != nil {
		return err
	}
	signed, err := tx.ApprovalRow(ctx, row.ID)
	if err != nil {
		return err
	}
	var answer store.Text
	if o.answer.Note != "" {
		answer = store.NewText(jsonval.Encode(o.answer))
	}
	_, err = q.notary.StoreOutcome(tx, signed, o.status, o.by, answer)
	return err
}

func (q *Queue) enqueue(ctx context.Context, tx *store.Tx, a store.ApprovalRow) error {
	pending, err := tx.CountPendingApprovals(ctx)
	if err != nil {
		return err
	}
	if pending >= maxPending {
		return op.Transientf(api.CodeApprovalCapacity,
			"%d approvals are already pending; decide some, or cancel their runs", maxPending)
	}
	return q.notary.Ask(tx, a)
}

func (q *Queue) announceCreated(ctx context.Context, row store.ApprovalRow, isPending bool) {
	q.feed.Publish(op.TopicApprovals)
	if !row.ExpiresAt.IsZero() {
		q.deadlines.Notify()
	}
	if !isPending {
		return
	}
	if created, err := q.store.Approval(ctx, row.ID); err == nil { // whoever decides it meets any fault
		q.options.Announce(created)
	}
}

// GetVerified is Get for an approval that is about to be acted on, and so must be as it was signed.
func (q *Queue) GetVerified(ctx context.Context, id string) (api.Approval, error) {
	a, err := q.Get(ctx, id)
	if err != nil {
		return a, err
	}
	if err := q.notary.CheckApproval(ctx, a.ID); err != nil {
		return a, err
	}
	return q.asDecided(a)
}

// Get returns the approval whose id starts as given.
func (q *Queue) Get(ctx context.Context, id string) (api.Approval, error) {
	a, err := q.store.Approval(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = op.Errorf(api.CodeApprovalNotFound, "there is no approval %q", id)
	case errors.Is(err, store.ErrAmbiguous):
		err = op.Errorf(api.CodeApprovalNotFound, "several approvals start with %q; give more of the id", id)
	}
	return q.asShown(a), err
}

// List returns every pending approval and the newest of the others.
func (q *Queue) List(ctx context.Context, history int) (api.Approvals, error) {
	filter := store.ApprovalFilter{Status: store.ApprovalPending, Limit: maxPending, OldestFirst: true}
	pending, err := q.store.Approvals(ctx, filter)
	if err != nil {
		return api.Approvals{}, err
	}
	for i, a := range pending {
		pending[i] = q.asShown(a)
	}
	decided, err := q.store.ResolvedApprovals(ctx, history)
	return api.Approvals{Pending: pending, Decided: decided}, err
}

// outcome is how an approval leaves pending.
type outcome struct {
	status  store.ApprovalStatus
	by      string
	answer  store.Answer
	whole   []byte // the answer before it was masked, if it was
	call    store.Call
	rules   []store.Rule   // that are to stand from now on
	erasure *store.Erasure // that is to be carried out
}

// resolve is the one way out of pending. won is false if another outcome came first. The step is woken before
// resolve returns, so a caller who looks next never finds the run still paused.
func (q *Queue) resolve(ctx context.Context, id string, o outcome) (won bool, err error) {
	if o.erasure != nil {
		return q.approveErasure(ctx, id, o)
	}
	var runID, checkpoint string // the row is not kept, since hundreds of long ones may share a commit
	err = q.store.Write(ctx, func(tx *store.Tx) error {
		a, err := tx.ApprovalRow(ctx, id)
		if err != nil || a.Status != store.ApprovalPending {
			return err
		}
		won = true
		runID = a.RunID
		checkpoint = a.Checkpoint
		return q.storeOutcome(tx, a, o)
	})
	if err != nil {
		return false, err
	}
	why := refusal(o.status, o.answer)
	if won && why != nil && checkpoint != "" {
		q.options.FailRun(context.WithoutCancel(ctx), runID, why)
	}
	q.announceResolved(id)
	return won, nil
}

func (q *Queue) storeOutcome(tx *store.Tx, a store.ApprovalRow, o outcome) error {
	if o.whole != nil {
		q.originals.change(a.ID, func(kept *original) { kept.answer = o.whole })
	}
	if _, err := q.notary.StoreOutcome(tx, a, o.status, o.by, store.NewText(jsonval.Encode(o.answer))); err != nil {
		return err
	}
	for _, rule := range o.rules {
		if _, err := tx.AddRule(rule); err != nil {
			return err
		}
	}
	_, _, err := tx.Claim(o.call, a.ID)
	return err
}

func (q *Queue) announceResolved(id string) {
	q.originals.startExpiry(id)
	q.wake(id)
	q.presence.removeAsker(id)
	q.resolutions.Notify()
	q.feed.Publish(op.TopicApprovals)
}

func (q *Queue) wake(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if resolved := q.waiters[id]; resolved != nil {
		close(resolved)
		delete(q.waiters, id)
	}
	if q.room != nil {
		close(q.room)
		q.room = nil
	}
}
