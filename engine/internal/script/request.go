package script

import (
	"context"
	"encoding/json"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// requestOf returns the script and the input that a Request names, checked against the limits.
func (r *Runner) requestOf(ctx context.Context, from op.Origin, asked Request) (api.ScriptRequest, error) {
	if r.Off && !asked.IsTransformer {
		return api.ScriptRequest{}, errOff
	}
	request, err := r.baseRequest(ctx, from, asked)
	if err != nil {
		return request, err
	}
	if asked.Source != "" {
		request.Source = normalised(asked.Source)
		request.Template = ""
	}
	if asked.Input != "" {
		request.Input = json.RawMessage(asked.Input)
	}
	if err := checkRequest(request); err != nil {
		return request, err
	}
	request.Input, err = r.filteredInput(request.Input)
	return request, err
}

// baseRequest returns the earlier execution or the template that a Request starts from, if it names one.
func (r *Runner) baseRequest(ctx context.Context, from op.Origin, asked Request) (base api.ScriptRequest, err error) {
	if asked.Replay != "" {
		earlier, err := r.find(ctx, asked.Replay)
		return earlier.ScriptRequest, err
	}
	base = api.ScriptRequest{Folder: from.Folder, Project: from.Project, Template: asked.Template}
	if asked.Template != "" {
		base.Source, err = r.templateSource(ctx, asked.Template)
	}
	return base, err
}

func checkRequest(request api.ScriptRequest) error {
	switch {
	case strings.TrimSpace(request.Source) == "":
		return op.Errorf(op.CodeInvalidParams, "the script is empty; give its code, or the name of a template")
	case len(request.Source) > sandbox.MaxSourceBytes || len(request.Input) > jsonval.MaxBytes:
		return op.Errorf(op.CodeTooLarge, "a script may have 256 KiB and its input 4 MiB")
	case jsonval.IsTooDeep(request.Input):
		return op.Errorf(op.CodeTooLarge, "the input is over the limit on depth: %v", jsonval.ErrTooDeep)
	case request.Input != nil && !json.Valid(request.Input):
		return op.Errorf(op.CodeInvalidParams, "the input is not valid JSON")
	}
	return nil
}

// filteredInput returns an input without its private spans and redacted texts.
func (r *Runner) filteredInput(input json.RawMessage) (json.RawMessage, error) {
	if input == nil {
		return nil, nil
	}
	value, err := jsonval.Decode(input) // which undoes any escapes that hide a tag
	if err != nil || !jsonval.AnyText(value, r.Filter.MayChange) {
		return input, err
	}
	return jsonval.Encode(r.Filter.FilterRelayedValue(value)), nil
}
