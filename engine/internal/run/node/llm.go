package node

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

func (services Services) runLLM(ctx context.Context, s *run.Step, config *graph.LLM) error {
	request, err := services.buildRequest(ctx, s, config)
	if err != nil {
		return err
	}
	if !config.Evidence { // whose witnesses are checked anew
		if earlier, isFound := s.EarlierReply(ctx, request.System, request.Prompt); isFound {
			answer(s, config.OutputKey, earlier)
			return nil
		}
	}
	if err := s.Call(ctx, request.Model, request.System, request.Prompt); err != nil {
		return err
	}
	reply, err := agent.Ask(ctx, s, services.Models, request)
	if err != nil {
		return err
	}

	value, err := parseAnswer(s, reply.Answer, config)
	if err != nil {
		return err
	}
	answer(s, config.OutputKey, value)
	if s.DryRun() {
		return nil // a dry run's reply has neither the shape nor the evidence
	}

	if err := checkSchema(value, config); err != nil {
		return err
	}
	if !config.Evidence {
		return nil
	}
	witnesses, err := services.checkEvidence(ctx, value)
	s.Cite(witnesses)
	return err
}

// checkSchema validates a reply here, since not every server makes its model follow a schema.
func checkSchema(value any, config *graph.LLM) error {
	if err := config.Check(value); err != nil {
		return op.Transientf(api.CodeOffSchema, "the reply does not fit the node's schema (%v); "+
			"describe the shape in the prompt, or give the node a config.retry", err)
	}
	return nil
}

// checkPrompt refuses a prompt that could not be filled, or that came out empty.
func checkPrompt(s *run.Step, prompt string) error {
	if s.Err() == nil && strings.TrimSpace(prompt) == "" {
		return op.Errorf(api.CodeNodeFailed, "the prompt is empty once its placeholders are filled, so no model was called")
	}
	return s.Err()
}

// buildRequest fills the node's prompts and chooses its model. The operator's amendments come before the spec.
func (services Services) buildRequest(ctx context.Context, s *run.Step, config *graph.LLM) (model.Request, error) {
	amendment := s.Amendment()
	request := model.Request{
		Model:          cmp.Or(amendment.Model, config.Model, s.Request().Model),
		System:         render(s, config.System, config.InputKey),
		Prompt:         render(s, cmp.Or(amendment.Prompt, config.Prompt), config.InputKey),
		JSON:           config.JSON,
		AllowTruncated: config.AllowTruncated,
	}.With(config.ModelOptions)
	if config.Schema != nil {
		request.Schema = jsonval.Encode(config.Schema.Schema())
	}
	if config.ContextFile != "" {
		readFile := func() (any, error) { return services.readContext(s, config.ContextFile) }
		text, err := s.Do(ctx, "context_file", readFile)
		if err != nil {
			return request, err
		}
		request.Prompt = jsonval.Text(text) + request.Prompt
	}

	if err := checkPrompt(s, request.Prompt); err != nil {
		return request, err
	}
	if len(request.System)+len(request.Prompt) > jsonval.MaxBytes {
		return request, op.Errorf(api.CodePromptTooLong, "the prompt is over the limit of 4 MiB")
	}

	var err error
	if s.DryRun() {
		request.Model = model.DryRunEndpoint
	} else if request.Model == "" {
		request.Model, err = services.Models.DefaultModel(ctx)
	}
	return request, err
}

func (services Services) readContext(s *run.Step, path string) (string, error) {
	text, err := services.ReadFile(s.Request().Folder, path)
	if err != nil {
		return "", fmt.Errorf("context_file: %w", err)
	}
	return fmt.Sprintf("Contents of %s:\n\n%s\n\n---\n\n", path, strings.TrimRight(text, "\n")), nil
}
