package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// CallTool makes a call node's call of a workspace tool or of an outside server's tool, and returns the reply.
func (r Runner) CallTool(
	ctx context.Context, s *run.Step, name string, arguments json.RawMessage,
) (reply any, _ error) {
	if graph.IsOutsideTool(name) {
		return r.inCheckout(s).callAsPart(ctx, name, arguments)
	}
	err := r.atSite(ctx, s, func(here site) (_ *int, err error) {
		reply, err = here.callAsPart(ctx, name, arguments)
		return nil, err
	})
	return reply, err
}

func (h site) callAsPart(ctx context.Context, name string, arguments json.RawMessage) (any, error) {
	part := run.Part{
		Key:  fmt.Sprint("call", h.step.FailedAttempts()+1), // a retry makes the call again
		Name: name, Kind: api.PartTool, Prompt: api.Display(arguments),
		Note: textual.Shorten(api.InputOf(arguments).Summary(h.folder()), 160),
	}
	isResumed := h.step.HasBegun(part.Key)
	outcome, err := h.step.Part(ctx, part, func() (run.Outcome, error) { return h.call(ctx, name, arguments, isResumed) })
	return outcome.Value, err
}

func (h site) call(ctx context.Context, name string, arguments json.RawMessage, isResumed bool) (run.Outcome, error) {
	dryRun := run.Outcome{Value: map[string]any{"dry_run": true, "text": "[dry run] " + name + " was not called."}}
	if h.step.DryRun() && graph.IsOutsideTool(name) { // whose server is not even started
		return dryRun, nil
	}
	space := h.newWorkspace()
	defer space.Close()
	space.IsForProgram = true
	space.Outputs = h.Outputs
	wanted, err := h.findTool(ctx, space, name)
	if err == nil {
		arguments, err = strictArguments(wanted, arguments)
	}
	if err != nil {
		return run.Outcome{}, fmt.Errorf("%s: %w", name, err)
	}
	h.recallFile(space, wanted, arguments)

	who := asker{site: h, name: h.step.Path(), isEditable: true, makesOneCall: true}
	caller := h.fileCaller(who)
	caller.IsResumed = isResumed
	result, err := tool.Call(ctx, caller, wanted, arguments)
	switch {
	case err != nil:
		return run.Outcome{}, err
	case result.IsDryRun:
		return dryRun, nil
	case result.WasDenied:
		return run.Outcome{}, op.Errorf(api.CodeRejected, "%s: %v", name, result.Failure)
	case result.Failure != nil:
		return run.Outcome{}, fmt.Errorf("%s: %w", name, withOutput(result))
	}
	return h.outcomeOfCall(space, wanted, result)
}

// findTool returns a tool of a workspace or of an outside server.
func (r Runner) findTool(ctx context.Context, space *files.Workspace, name string) (tool.Tool, error) {
	tools := space.Tools()
	if graph.IsOutsideTool(name) {
		var err error
		if tools, err = r.Servers.Tools(ctx, name); err != nil {
			return tool.Tool{}, err
		}
	}
	at := slices.IndexFunc(tools, func(known tool.Tool) bool { return known.Name == name })
	if at < 0 {
		return tool.Tool{}, op.Errorf(api.CodeNoOperation, "there is no tool %.80q", name)
	}
	return tools[at], nil
}

// strictArguments refuses an argument that a workspace tool would pass over, which in a spec or a script is a slip.
func strictArguments(wanted tool.Tool, arguments json.RawMessage) (json.RawMessage, error) {
	arguments, err := tool.WithTypesOf(wanted.Schema(), arguments)
	if err != nil || graph.IsOutsideTool(wanted.Name) {
		return arguments, err
	}
	return arguments, op.RefuseUnknown(arguments, wanted.Schema())
}

// withOutput returns the failure of a call with what the call printed, which says why a command or a fetch failed.
func withOutput(result tool.Result) error {
	if output, _ := result.Reply.(string); output != "" {
		return fmt.Errorf("%w: %s", result.Failure, textual.ShortenMiddle(output, 2000))
	}
	return result.Failure
}

// recallFile tells a workspace what the call nodes before this one saw of the call's file. The file is then not
// replaced if somebody has changed it since.
func (h site) recallFile(space *files.Workspace, wanted tool.Tool, arguments json.RawMessage) {
	action, err := wanted.Prepare(arguments)
	if err != nil || action.File == "" {
		return // the gate meets the same error
	}
	if seen, isKnown := h.step.SeenFile(h.keyOfFile(action.File)); isKnown {
		space.Remember(files.Seen{Path: action.File, Digest: seen.Digest, UnreadFrom: seen.UnreadFrom})
		return
	}
	h.recallFileOfRow(space)
}

// recallFileOfRow tells a workspace of the file that a glob read for the step's row.
func (h site) recallFileOfRow(space *files.Workspace) {
	if path, content, isFile := h.step.FileOfRow(); isFile {
		space.RememberIfUnchanged(path, content)
	}
}

// DigestOfRead returns the digest that the file of a call of read_file has now, if that is the file with this key.
func (r Runner) DigestOfRead(folder, arguments, key string) (digest string, isFound bool) {
	space := files.Workspace{Roots: r.Access.RootsFor(folder), KeyedDigest: r.KeyedDigest}
	_, name := api.InputOf([]byte(arguments)).Path()
	path, digest, err := space.DigestOf(name)
	return digest, err == nil && r.keyOfFile(path) == key
}

// keyOfFile stands for a path in the part of the log that no redaction rewrites.
func (r Runner) keyOfFile(path string) string { return r.KeyedDigest([]byte("file path " + path)) }

func (h site) outcomeOfCall(space *files.Workspace, made tool.Tool, result tool.Result) (run.Outcome, error) {
	if made.Effect.IsIrreversible() && result.File != "" {
		if err := h.place.NoteEdit(result.File); err != nil {
			return run.Outcome{}, err
		}
	}
	value, err := h.step.Decode(jsonval.Encode(result.Reply))
	outcome := run.Outcome{Value: value}
	if seen, isKnown := space.LastSeen(result.File); isKnown {
		outcome.Seen = &run.SeenFile{Key: h.keyOfFile(seen.Path), Digest: seen.Digest, UnreadFrom: seen.UnreadFrom}
	}
	return outcome, err
}
