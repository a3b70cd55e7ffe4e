package approval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/op"
	"mimir/store"
)

// This file keeps the requests of agents that have prompts of their own in step with what happens in their terminals.

// promptDelay is the longest that a released agent takes to show its own prompt.
const promptDelay = 5 * time.Second

// CallDigest is the same for a request and for the events of its call. Agents give a request no id of the call, and
// not quite the same arguments, so it covers only what the tool does and to what.
func CallDigest(tool string, input api.ToolInput) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %s", kindOfTool(tool), strings.TrimSpace(input.Summary(""))))
}

func kindOfTool(tool string) string {
	if action := rules.ActionOf(tool); action != api.ActionCall {
		return string(action)
	}
	return tool
}

// isWatchedIn reports whether the events of a session tell when this asker has moved on.
func (a *asker) isWatchedIn(session string) bool { return a.PromptShown != "" && a.Session == session }

// NoteCallAnswered withdraws the request for a call that has run or was refused, which Mimir did not decide.
func (q *Queue) NoteCallAnswered(
	ctx context.Context, session, tool string, call [sha256.Size]byte, at time.Time,
) error {
	return q.withdrawWhere(ctx, answeredThere, func(a *asker) bool {
		// A prompt that Mimir cannot answer is described too loosely to compare, and is the session's only one.
		isAlike := a.PromptShown == store.PromptInstead && kindOfTool(a.Tool) == kindOfTool(tool)
		return a.isWatchedIn(session) && !a.askedAt.After(at) && (a.call == call || isAlike)
	})
}

// NoteTurnChange withdraws what a session asked before its turn began or ended. Its subagents may still wait.
func (q *Queue) NoteTurnChange(ctx context.Context, session string, at time.Time) error {
	return q.withdrawWhere(ctx, answeredThere, func(a *asker) bool {
		return a.isWatchedIn(session) && !a.askedAt.After(at) && !a.Subagent
	})
}

// NoteSessionEnd withdraws the requests of a session whose agent has gone.
func (q *Queue) NoteSessionEnd(ctx context.Context, session string) error {
	return q.withdrawWhere(ctx, askerGone, func(a *asker) bool { return a.isWatchedIn(session) })
}

// NoteProbe takes what a look at an agent found, which began at probedAt: whether it shows a prompt, and since when
// that has been so, if the agent says. It withdraws the requests whose prompts have come and gone.
func (q *Queue) NoteProbe(ctx context.Context, session string, isBlocked bool, since, probedAt time.Time) error {
	return q.withdrawWhere(ctx, answeredThere, func(a *asker) bool {
		return a.isWatchedIn(session) && a.noteProbe(isBlocked, since, probedAt)
	})
}

// noteProbe takes what a probe found in the asker's session, and reports whether its prompt has come and gone.
func (a *asker) noteProbe(isBlocked bool, since, probedAt time.Time) (isOver bool) {
	if a.askedAt.After(probedAt) {
		return false
	}
	if isBlocked {
		a.wasSeenBlocked = a.wasSeenBlocked || a.isReleased() || a.PromptShown == store.PromptMeanwhile
		return false
	}

	// Claude Code shows the prompt of a subagent in the background only once the hook has returned. Its hook does not
	// say which subagents those are, so they are told by the prompt that fails to appear.
	hasShownNothing := !a.wasSeenBlocked && probedAt.Sub(a.askedAt) > confirmationTime
	if a.Subagent && a.PromptShown == store.PromptMeanwhile && hasShownNothing {
		a.PromptShown = store.PromptAfterwards
	}

	hasChangedSince := since.After(a.askedAt) && !a.Subagent && a.PromptShown == store.PromptMeanwhile
	isOverdue := a.isReleased() && probedAt.Sub(a.releasedAt) > promptDelay
	return a.wasSeenBlocked || hasChangedSince || isOverdue
}

// Blocker is the oldest request that a session waits on.
type Blocker struct {
	Approval string
	Since    time.Time
}

// Blockers returns the blocker of each session that has a pending request.
func (q *Queue) Blockers() map[string]Blocker {
	q.presence.mu.Lock()
	defer q.presence.mu.Unlock()
	blockers := map[string]Blocker{}
	for id, a := range q.presence.askers {
		known, isKnown := blockers[a.Session]
		if a.Session != "" && a.Run == "" && (!isKnown || a.askedAt.Before(known.Since)) {
			blockers[a.Session] = Blocker{Approval: id, Since: a.askedAt}
		}
	}
	return blockers
}

func (p *presence) isReleased(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.askers[id] != nil && p.askers[id].isReleased()
}

// release tells an asker to show its own prompt, and keeps its request.
func (q *Queue) release(id string) {
	q.presence.mu.Lock()
	if a := q.presence.askers[id]; a != nil && !a.isReleased() && a.deciders == 0 {
		a.releasedAt = time.Now()
	}
	q.presence.mu.Unlock()
	q.announceReleased()
}

// beginDecision makes sure that a decision would reach an asker with a prompt of its own, and keeps the asker held
// until done is called. An asker between two long polls is waited for.
func (p *presence) beginDecision(ctx context.Context, id string) (done func(), _ error) {
	timed, cancel := context.WithTimeout(ctx, pollGap)
	defer cancel()
	for {
		seen := p.waits.Revision()
		done, mayWaitAgain := p.tryDecision(id)
		if done != nil {
			return done, nil
		}
		if !mayWaitAgain || timed.Err() != nil {
			return nil, op.Errorf(api.CodeNotAllowed,
				"its agent now asks in its own terminal, so it can only be answered there")
		}
		p.waits.Wait(timed, seen)
	}
}

func (p *presence) tryDecision(id string) (done func(), mayWaitAgain bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.askers[id]
	switch {
	case a == nil: // it has just been resolved, which the decision will find
		return func() {}, false
	case a.isReleased() || a.isGone():
		return nil, false
	case a.openWaits == 0:
		return nil, true
	}
	a.deciders++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		a.deciders--
	}, false
}
