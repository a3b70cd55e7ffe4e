package session

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"

	"mimir/engine/api"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session/spool"
	"mimir/engine/op"
	"mimir/store"
)

// DrivenStart describes a session that a step of a run has opened.
type DrivenStart struct {
	Session, Agent, Transcript, Folder string
	Run, Step                          string
	PID                                int
	// IsNew is false for a session that the step continues.
	IsNew bool
	// Wake tells the step that a message has come. It returns at once.
	Wake func()
}

// Driven is a session whose agent a step runs. It has no terminal and no hooks: the step reports its events, and takes
// the operator's messages.
type Driven struct {
	DrivenStart
	board *Board

	// mu guards the fields below.
	mu sync.Mutex
	// asking is the path of the part that may wait for an approval.
	asking string
	// takesMessages is true during a turn, when the step is sure to look at messages again.
	takesMessages bool
	messages      []string
}

// Drive puts a step's session on the board, until End.
func (b *Board) Drive(ctx context.Context, start DrivenStart) (*Driven, error) {
	b.driving.Lock()
	defer b.driving.Unlock()
	start.Session = memory.Clean(start.Session)
	if earlier, err := b.Store.Session(ctx, start.Session); err == nil && start.IsNew {
		if earlier.Run != "" || earlier.Agent != start.Agent { // some agents count their sessions from 1 in each process
			start.Session += twinMark + strings.ToLower(rand.Text()[:8])
		}
	}

	d := &Driven{DrivenStart: start, board: b}
	if err := b.store(ctx, d.prepare(api.AgentEvent{Kind: api.EventStart})); err != nil {
		return nil, err
	}
	b.driven.Store(start.Session, d)
	return d, b.update(ctx, start.Session, func(s *store.Session) {
		s.Run = start.Run
		s.Step = start.Step
	})
}

// twinMark starts what is added to the id of a session if another has it already.
const twinMark = "~step-"

// AgentsOwnID returns the id that the agent of a driven session gave it.
func AgentsOwnID(session string) string {
	id, _, _ := strings.Cut(session, twinMark)
	return id
}

func (d *Driven) prepare(event api.AgentEvent) spool.Event {
	event.Agent = d.Agent
	event.Session = d.Session
	event.Transcript = d.Transcript
	event.Process.PID = d.PID
	return Prepare(event, op.Origin{Folder: d.Folder}, d.board.Secrets)
}

// Record stores an event. The step can do without it.
func (d *Driven) Record(ctx context.Context, event api.AgentEvent) {
	if err := d.board.store(context.WithoutCancel(ctx), d.prepare(event)); err != nil {
		d.board.Log.Warn("an event of a step's session could not be stored", "run", d.Run, "error", err)
	}
}

// End takes the session off the board.
func (d *Driven) End(ctx context.Context) {
	d.Record(ctx, api.AgentEvent{Kind: api.EventEnd})
	d.board.driven.CompareAndDelete(d.Session, d)
}

// NoteAsking shows the session as blocked while the approval of a part is pending.
func (d *Driven) NoteAsking(partPath string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asking = partPath
}

// AcceptMessages lets the operator send messages, until LastMessages.
func (d *Driven) AcceptMessages() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.takesMessages = true
}

// HasMessages reports whether a message waits.
func (d *Driven) HasMessages() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.messages) > 0
}

// LastMessages returns the messages that wait, and accepts no more.
func (d *Driven) LastMessages() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	messages := d.messages
	d.messages = nil
	d.takesMessages = false
	return messages
}

func (b *Board) drivenSession(id string) (_ *Driven, isDriven bool) {
	found, _ := b.driven.Load(id)
	d, isDriven := found.(*Driven)
	return d, isDriven
}

// blocker returns the approval that the session waits for.
func (d *Driven) blocker(ctx context.Context) (_ approval.Blocker, isBlocked bool) {
	d.mu.Lock()
	asking := d.asking
	d.mu.Unlock()
	asked, err := d.board.Store.ApprovalOfStep(ctx, d.Run, asking)
	return approval.Blocker{Approval: asked.ID, Since: asked.CreatedAt}, err == nil && asked.Status == api.ApprovalPending
}

// send leaves a message for the step.
func (d *Driven) send(ctx context.Context, message string) (api.Done, error) {
	const maxMessages = 20
	if _, isBlocked := d.blocker(ctx); isBlocked {
		return api.Done{}, op.Errorf(api.CodeWrongActivity,
			"%s waits for a permission; decide that first, and give your message as the note", d.Agent)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.takesMessages || len(d.messages) >= maxMessages {
		return api.Done{}, op.Errorf(api.CodeWrongActivity, "%s cannot take a message just now; try again", d.Agent)
	}
	d.messages = append(d.messages, message)
	d.Wake()
	return api.Done{Message: "Sent to " + d.Agent + ", which gets it once no tool of its is running."}, nil
}

// errNoTerminal refuses an action that needs the agent's own terminal.
func (d *Driven) errNoTerminal() error {
	return op.Errorf(api.CodeNoTmux, "%s works for the step %s of %s, and has no terminal; "+
		"send it a message, or pause or cancel that run", d.Agent, d.Step, d.Run)
}
