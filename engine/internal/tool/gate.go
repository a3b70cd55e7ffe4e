package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Caller is who makes a call, and how the gate reaches the operator and the log on their behalf.
type Caller struct {
	// Origin has the caller's bars and limits. It travels into whatever the call starts.
	op.Origin
	// Allowed names the tools that the settings let run without approval, unless a command is less than fully confined.
	Allowed []string
	// IsRestricted, unless it is nil, reports that a rule denies a call or asks about it, whatever the settings allow.
	IsRestricted func(context.Context, Tool, Action) (bool, error)
	// IsResumed says that the call was begun before a pause or a restart. WasCutOff says that an earlier try got as
	// far as logging its intent, and so may have had its effect.
	IsResumed, WasCutOff bool
	// IsRepeat, unless it is nil, reports that the call was made in a run which this one is related to by retries and
	// forks.
	IsRepeat func(context.Context, Tool, Action) (bool, error)
	// Ask returns the approval of a call once a rule or the operator has decided it. It is nil where no operator can
	// be reached.
	Ask func(context.Context, Tool, Action) (api.Approval, error)
	// LogIntent, unless it is nil, is called just before a call that has an irreversible effect.
	LogIntent func(context.Context, Tool, Action) error
}

// Result is what became of a call.
type Result struct {
	// Reply is what the tool returned. A tool that fails may return something too.
	Reply any
	// Failure says why the gate refused the call, or why the tool failed.
	Failure error
	// WasMade is false if the gate refused the call, or skipped it in a dry run.
	WasMade bool
	// IsDryRun says that the call was skipped because this is a dry run.
	IsDryRun bool
	// WasDenied says that the operator or a rule refused the call.
	WasDenied bool
	// Note is the one that came with the decision. Remark has it and the operator's edit, a line for each.
	Note, Remark string
	// File is the file that the call read or changed, if there is just one.
	File string
}

// Call makes a call if the caller may. Its error is a failure to ask the operator or to write the log, after which
// the caller cannot go on. Every other failure is in the result.
func Call(ctx context.Context, caller Caller, tool Tool, arguments json.RawMessage) (Result, error) {
	if caller.IsBarredFrom(op.Info{Name: tool.Name, Toolset: tool.Toolset}) {
		return refused(op.Errorf(op.CodeForbidden, "%s is not open to this caller", tool.Name))
	}
	if caller.DryRun && tool.Effect != Reads && !tool.HonoursDryRun {
		return Result{IsDryRun: true}, nil
	}
	if caller.ReadOnly && tool.Effect.IsIrreversible() && !tool.HonoursReadOnly {
		return refused(op.Errorf(op.CodeReadOnly, "you may only read here"))
	}

	action, err := caller.prepare(tool, arguments)
	if err != nil {
		return refused(err)
	}
	needsApproval, err := caller.needsApproval(ctx, tool, action)
	if err != nil {
		return Result{}, err
	}
	var approval api.Approval
	if needsApproval {
		if caller.Ask == nil {
			return refused(errNoOperator(action))
		}
		if approval, err = caller.Ask(ctx, tool, action); err != nil {
			return Result{}, err
		}
		action, err = approvedAction(tool, approval)
		if err != nil {
			return refusedAfter(approval, err)
		}
	}

	if tool.Effect.IsIrreversible() && caller.LogIntent != nil {
		action.IsAssumedNew = caller.IsRepeat != nil && !allowsRepeat(approval)
		if err := caller.LogIntent(ctx, tool, action); err != nil {
			return Result{}, err
		}
	}
	reply, failure := action.Do(ctx, caller.Origin)
	return Result{
		Reply: reply, Failure: failure, WasMade: true, Note: approval.Note, Remark: remarkOn(approval), File: action.File,
	}, nil
}

// allowsRepeat reports that the operator was told that the call may be a repeat, or chose its arguments.
func allowsRepeat(approval api.Approval) bool {
	return approval.Edited != nil || (approval.Ask != nil && approval.Ask.Again)
}

func refused(why error) (Result, error) { return Result{Failure: why}, nil }

func errNoOperator(action Action) error {
	const message = "this needs the operator's approval, and no operator can be reached here"
	if action.Unread != "" {
		return fmt.Errorf("%s: %s has contents that would be lost; read the file first, or move it", message, action.File)
	}
	return errors.New(message)
}

// refusedAfter is refused for a call that was asked about.
func refusedAfter(approval api.Approval, why error) (Result, error) {
	return Result{Failure: why, WasDenied: approval.Status != api.ApprovalApproved, Note: approval.Note}, nil
}

func (c Caller) prepare(tool Tool, arguments json.RawMessage) (Action, error) {
	action, err := tool.Prepare(arguments)
	if err != nil {
		return Action{}, err
	}
	// A call that is resumed may have an approval pending, which a refusal here would leave behind.
	mayBePending := c.IsResumed && !c.WasCutOff
	if action.Check == nil || mayBePending {
		return action, nil
	}
	return action, action.Check()
}

// needsApproval is always true of a call that may have had its effect already, or that destroys what nobody has read.
func (c Caller) needsApproval(ctx context.Context, tool Tool, action Action) (bool, error) {
	isAskedByDefault := tool.NeedsApproval || action.ReadsSecrets
	isAllowedBySettings := slices.Contains(c.Allowed, tool.Name) && !action.Confinement.IsLoosened()
	if c.WasCutOff || action.Unread != "" || isAskedByDefault && !isAllowedBySettings {
		return true, nil
	}
	if c.IsRepeat != nil {
		if isRepeat, err := c.IsRepeat(ctx, tool, action); isRepeat || err != nil {
			return isRepeat, err
		}
	}
	if c.IsRestricted == nil {
		return false, nil
	}
	return c.IsRestricted(ctx, tool, action)
}

// approvedAction prepares what the operator approved, which passes the same checks as the call did.
func approvedAction(tool Tool, approval api.Approval) (Action, error) {
	if approval.Status != api.ApprovalApproved {
		return Action{}, errors.New(strings.TrimSpace("the operator denied this. " + approval.Note))
	}
	arguments := approval.Value
	if approval.Edited != nil {
		arguments = approval.Edited
	}
	action, err := tool.Prepare(arguments)
	if err != nil {
		return Action{}, err
	}
	if action.Unread != "" && (approval.Ask == nil || approval.Ask.Unread != action.Unread) {
		const message = "nothing was done: %s has contents that the approval did not show; try again"
		return Action{}, fmt.Errorf(message, action.File)
	}
	if approval.Edited != nil {
		return action, nil
	}
	// A link may have been swapped into the path while the operator read it.
	if jsonval.Pretty(api.InputOf(action.Arguments)) != jsonval.Pretty(api.InputOf(approval.Value)) {
		return Action{}, errors.New("the path leads elsewhere than when it was approved; call again")
	}
	return action, nil
}

func remarkOn(approval api.Approval) string {
	remark := ""
	if approval.Edited != nil {
		remark += "The operator changed the arguments to " + string(approval.Edited) + "\n"
	}
	if approval.Note != "" {
		remark += "The operator's note: " + approval.Note + "\n"
	}
	return remark
}
