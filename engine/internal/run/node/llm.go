package node

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

func (services Services) callModel(ctx context.Context, s *run.Step, config *graph.LLM) error {
	request, err := services.prepare(ctx, s, config)
	if err != nil {
		return err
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
	if answer(s, config.OutputKey, value); s.DryRun() {
		return nil // a placeholder has neither the shape nor the evidence
	}
	if err := fits(value, config); err != nil || !config.Evidence {
		return err
	}
	witnesses, err := services.checkEvidence(ctx, value)
	s.Cite(witnesses)
	return err
}

// fits checks a reply itself, since not every server holds its model to a schema.
func fits(value any, config *graph.LLM) error {
	if err := config.Check(value); err != nil {
		return op.Transientf(api.CodeOffSchema,
			"the reply does not fit the node's schema (%v); describe the shape in the prompt, or give the node a config.retry", err)
	}
	return nil
}

// checkPrompt refuses a prompt that could not be filled, or that came out empty.
func checkPrompt(s *run.Step, prompt string) error {
	if s.Err() == nil && strings.TrimSpace(prompt) == "" {
		return op.Errorf(api.CodeNodeFailed, "the prompt is empty once it is filled, so no model was asked")
	}
	return s.Err()
}

func (services Services) prepare(ctx context.Context, s *run.Step, config *graph.LLM) (request model.Request, err error) {
	edited := s.Amendment()
	request = model.Request{
		Model:  cmp.Or(edited.Model, config.Model, s.Request().Model),
		System: render(s, config.System, config.InputKey), Prompt: render(s, cmp.Or(edited.Prompt, config.Prompt), config.InputKey),
		JSON: config.JSON, AllowTruncated: config.AllowTruncated,
	}.With(config.ModelOptions)
	if config.Schema != nil {
		request.Schema = jsonval.Encode(config.Schema.Schema())
	}
	if config.ContextFile != "" {
		text, err := s.Do(ctx, "context_file", func() (any, error) { return services.readContext(s, config.ContextFile) })
		if err != nil {
			return request, err
		}
		request.Prompt = jsonval.Text(text) + request.Prompt
	}
	switch err = checkPrompt(s, request.Prompt); {
	case err != nil:
	case len(request.System)+len(request.Prompt) > jsonval.MaxBytes:
		err = op.Errorf(api.CodePromptTooLong, "the prompt is over the limit of 4 MiB")
	case s.DryRun():
		request.Model = model.Rehearsal
	case request.Model == "":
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

var fenced = regexp.MustCompile("(?is)^```(?:json)?\\s*(.*?)\\s*```$")

// jsonIn returns what is inside the fence, if the answer is one fenced block. Where JSON is needed, words may stand
// round the one fenced block that is JSON.
func jsonIn(answer string, needsJSON bool) string {
	body := answer
	if match := fenced.FindStringSubmatch(answer); match != nil {
		body = match[1]
	}
	if !needsJSON || json.Valid([]byte(body)) {
		return body
	}
	if blocks := fencedJSON(answer); len(blocks) == 1 {
		return blocks[0]
	}
	return body
}

var fenceBeforeJSON = regexp.MustCompile("(?i)```(?:json)?\\s*[{\\[]")

// fencedJSON returns the arrays and objects that fill a fenced block, of the first few blocks that start like one.
func fencedJSON(answer string) (blocks []string) {
	const mostTried = 8
	for _, fence := range fenceBeforeJSON.FindAllStringIndex(answer, mostTried) {
		rest := answer[fence[1]-1:]
		var value json.RawMessage
		err := json.NewDecoder(strings.NewReader(rest)).Decode(&value)
		if err == nil && strings.HasPrefix(strings.TrimSpace(rest[len(value):]), "```") {
			blocks = append(blocks, string(value))
		}
	}
	return blocks
}

// parseAnswer returns a reply that is all JSON as a value, and prose as it is.
func parseAnswer(s *run.Step, answer string, config *graph.LLM) (any, error) {
	body := jsonIn(answer, config.JSON)
	if jsonval.IsTooDeep(body) {
		return nil, op.Errorf(op.CodeTooLarge, "the reply is over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	value, err := s.Decode([]byte(body))
	switch {
	case s.Err() != nil:
		return nil, s.Err()
	case err != nil && config.JSON:
		return nil, op.Transientf(api.CodeNotJSON, "the node needs JSON and the reply is not (%v); ask for JSON in the prompt, or give the node a config.retry", err)
	case err != nil:
		return answer, nil //nolint:nilerr // it is prose
	case isBlank(value) && config.Schema == nil: // a schema says for itself whether nothing is an answer
		return nil, op.Transientf(api.CodeEmptyReply, "the model's whole answer was %s; reword the prompt, or give the node a config.retry", answer)
	}
	return value, nil
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value) == ""
	case []any:
		return len(value) == 0
	case map[string]any:
		content, has := value["content"]
		return len(value) == 0 || len(value) == 1 && has && isBlank(content)
	default:
		return value == nil
	}
}
