package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// This file keeps a retry or a fork from repeating an effect unasked. The log names each such call before it is made.
// A node that makes one call then has the gate ask, and a step that makes several asks once, before it begins.
// The gate also asks about any call that another step made with the same arguments.

// repeatKey is the key of the part that asks.
const repeatKey = "again"

func (a asker) isRepeat(ctx context.Context, called tool.Tool, action tool.Action) (bool, error) {
	repeated, err := a.findRepeated(ctx, called, action)
	return len(repeated.Calls) > 0, err
}

// findRepeated returns the earlier calls that a call would repeat, and that the operator has not yet been asked about.
func (a asker) findRepeated(ctx context.Context, called tool.Tool, action tool.Action) (run.EarlierEffects, error) {
	isEffect := called.Effect.IsIrreversible() && a.mustNotRepeat(called, action)
	// A relative that is still going may have made calls in this step since the operator was asked about it, if ever.
	askedAt := a.step.BeganAt(repeatKey)
	if a.makesOneCall || isEffect {
		if earlier, err := a.step.EarlierEffects(ctx, askedAt); err != nil || len(earlier.Calls) > 0 {
			return earlier, err
		}
	}
	if !isEffect {
		return run.EarlierEffects{}, nil
	}
	return a.step.EarlierCall(ctx, a.digestOfCall(called, action), !askedAt.IsZero())
}

// refuseLateRepeat refuses a call that a relative has made since the gate took it for a new one.
func (a asker) refuseLateRepeat(ctx context.Context, called tool.Tool, action tool.Action) error {
	if !action.IsAssumedNew {
		return nil
	}
	repeated, err := a.findRepeated(ctx, called, action)
	if err != nil || len(repeated.Calls) == 0 {
		return err
	}
	return op.Errorf(api.CodeCallMadeMeanwhile,
		"%s was not called, since %s has meanwhile made that call, or one in the same step; retry this run to be asked",
		called.Name, repeated.RunID)
}

// digestOfCall is the same for the same arguments, in whatever order they were written.
func (a asker) digestOfCall(called tool.Tool, action tool.Action) string {
	return a.KeyedDigest([]byte("call " + called.Name + " " + jsonval.Pretty(api.InputOf(action.Arguments))))
}

// logIntent logs that the current part is about to make a call that cannot be undone.
func (a asker) logIntent(ctx context.Context, called tool.Tool, action tool.Action) error {
	if called.NeedsApproval { // and so is none of Mimir's operations, which change no file
		if err := a.place.BeforeChange(ctx); err != nil {
			return err
		}
	}
	if !a.mustNotRepeat(called, action) {
		return a.step.Act(ctx)
	}
	arguments := cmp.Or(api.InputOf(action.Arguments).Summary(a.folder()), string(action.Arguments))
	call := called.Name + " " + textual.Shorten(arguments, 160)
	effect := run.Effect{Call: call, Digest: a.digestOfCall(called, action), IsOfScript: a.isScript}
	return a.step.ActWith(ctx, effect, func() error { return a.refuseLateRepeat(ctx, called, action) })
}

// mustNotRepeat reports whether a call could do harm if its step ran again. Any can that reaches beyond the workspace.
// Within the workspace, a script or a call node may add to what it added before. The others are safe: the new run has
// its own worktrees, an agent looks at what is there, a shell node is a test or a build, and a call node's write has
// the same result twice.
func (a asker) mustNotRepeat(called tool.Tool, action tool.Action) bool {
	isInWorktree := a.place.Holds(action.File) || a.place.Worktree.Path != "" && action.Confinement == api.Confined
	switch nodeType := a.step.Node().Type; {
	case graph.IsOutsideTool(called.Name), action.Confinement.IsLoosened():
		return true
	case isInWorktree:
		return false
	case nodeType == graph.TypeCall:
		return called.Effect == tool.Changes && called.Name != files.WriteTool
	default:
		return nodeType == graph.TypeCode
	}
}

// confirmRepeat asks before a script or an agent begins again that had effects in an earlier run.
func (h site) confirmRepeat(ctx context.Context) error {
	earlier, err := h.step.EarlierEffects(ctx, time.Time{})
	if err != nil || len(earlier.Calls) == 0 {
		return err
	}
	question := fmt.Sprintf("Run this step again? It already made these calls in %s, and may repeat them.", earlier.RunID)
	isApproved, err := h.confirmValue(ctx, repeatKey, question, "calls", strings.Join(earlier.Calls, "\n"))
	if err == nil && !isApproved {
		return op.Errorf(api.CodeRejected, "the operator did not have the calls of %s repeated", earlier.RunID)
	}
	return err
}
