package node

import (
	"context"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// call fills in a call node's arguments, and makes its call.
func (services Services) call(ctx context.Context, s *run.Step, config *graph.Call) error {
	tooLarge := op.Errorf(op.CodeTooLarge, "the arguments would pass the limit of 4 MiB")
	arguments := filler{step: s, inputKey: config.InputKey, tooLarge: tooLarge}.expand(config.Arguments)
	size := jsonval.Measure(arguments, jsonval.MaxBytes)
	if size.Bytes > jsonval.MaxBytes {
		return tooLarge
	}
	s.Fail(s.Reserve(2 * size.Bytes)) // for the log and for the call
	if !config.IsOfWorkspace() && !graph.IsOutsideTool(config.Operation) {
		return services.callOperation(ctx, s, config, arguments)
	}

	s.Fail(requireAllowed(s, agentsTool))
	reply, err := services.Agents.CallTool(ctx, s, config.Operation, jsonval.Encode(arguments))
	if err != nil {
		return err
	}
	if members, _ := reply.(map[string]any); s.DryRun() && members["dry_run"] == true {
		answer(s, config.OutputKey, reply)
		return nil
	}
	return writeReply(s, config, reply)
}

// callOperation invokes one of Mimir's operations through the gate, as an agent. The call's id is the step's, so an
// attempt that a restart cut off has no second effect.
func (services Services) callOperation(ctx context.Context, s *run.Step, config *graph.Call, arguments any) error {
	operation, err := services.Operation(config.Operation)
	if err != nil {
		return err
	}
	// The log has every call of a node, and so needs no entry of intent from the gate.
	if err := s.Invoke(ctx, config.Operation+" "+jsonval.Pretty(arguments)); err != nil {
		return err
	}

	caller := tool.Caller{Origin: agent.Origin(s, s.Path())}
	caller.Waiting = func(approval string) { s.WaitForOperator(ctx, approval) }
	caller.Failed = s.NoteFailures
	called := tool.OfOperation(operation)
	called.HonoursDryRun = false // a dry run of a graph starts no other run
	result, err := tool.Call(ctx, caller, called, jsonval.Encode(arguments))
	switch {
	case err != nil:
		return err
	case result.Failure != nil:
		return fmt.Errorf("%s: %w", config.Operation, result.Failure)
	case result.IsDryRun:
		notice := fmt.Sprintf("[dry run] %s was not called.", config.Operation)
		answer(s, config.OutputKey, map[string]any{"dry_run": true, "text": notice})
		return nil
	}
	return writeReply(s, config, result.Reply)
}

// writeReply puts an operation's reply, or the part of it that result_path names, in the state.
func writeReply(s *run.Step, config *graph.Call, reply any) error {
	value, err := s.Decode(jsonval.Encode(reply))
	if err != nil {
		return err
	}
	if config.ResultPath != "" {
		part, found := jsonval.Descend(value, config.ResultPath)
		if !found {
			return op.Errorf(api.CodeNodeFailed, "the reply of %s has no %q; leave result_path out to see all of it",
				config.Operation, config.ResultPath)
		}
		value = part
	}
	answer(s, config.OutputKey, value)
	return nil
}
